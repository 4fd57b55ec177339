title: The learned tree (secure paper, Figure 3)
note: >-
  It has the paper's 72 inputs and is the one trained longer. The command also writes
  secure_tree_default, on the default inputs.
paper: secure
plot: tree
fields: {seeds: 1}
axes:
  series:
    # That tree has learned nothing worth reading.
    "tree, paper's settings": {only: []}
