# The ELM paper's Figures 7 and 8: accuracy and time against members, on the fixed split.
data: superfamilies
models:
  v-elm: &voters
    tune: false
    activation: sigmoid
    alpha: 0
    n_hidden: 200       # the paper gives no width
    each:
      n_estimators: [1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31, 33, 35, 37, 39, 41,
                     43, 45, 47, 49, 51]
  vop-elm: *voters
validation: {repeats: 50, identity: none}
