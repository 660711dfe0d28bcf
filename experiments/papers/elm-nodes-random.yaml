# The ELM paper's Figures 5 and 6: accuracy and time against hidden nodes, on random splits.
data: superfamilies
models:
  v-elm:                # one member is the plain ELM
    tune: false
    activation: sigmoid
    alpha: 0
    each: {n_hidden: [25, 50, 100, 150, 200, 250, 300, 400, 500], n_estimators: [1, 5, 7, 15]}
validation: {train_size: 906, repeats: 50, identity: none}
