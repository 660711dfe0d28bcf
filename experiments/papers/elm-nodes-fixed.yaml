# The ELM paper's Figures 3 and 4: accuracy and time against hidden nodes, on the fixed split.
data: superfamilies
models:
  v-elm:                # one member is the plain ELM
    tune: false
    activation: sigmoid
    alpha: 0
    each: {n_hidden: [25, 50, 100, 150, 200, 250, 300, 400, 500], n_estimators: [1, 5, 7, 15]}
validation: {repeats: 50, identity: none}
