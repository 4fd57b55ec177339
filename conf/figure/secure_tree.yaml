title: The learned tree (secure paper, Figure 3)
paper: secure
plot: tree
fields: {seeds: 1}
axes:
  series:
    # That tree has learned nothing worth reading.
    "tree, paper's settings": {only: []}
