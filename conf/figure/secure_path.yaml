title: One decision's path through the tree (secure paper, Figure 4)
paper: secure
plot: path
fields: {seeds: 1}
axes:
  series:
    # That tree has learned nothing worth reading.
    "tree, paper's settings": {only: []}
