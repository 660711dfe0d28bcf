# The ELM paper's Tables 1 and 2: six methods by three activations, on the fixed split.
data: superfamilies
# alpha: 0 is the paper's Moore-Penrose solution. The pruned models choose their own width by
# leave-one-out error, and the others' settings are chosen by 5 folds of the training rows.
models:
  vop-elm:
    tune: false
    n_hidden: 300
    n_estimators: 3
    alpha: 0
    each: {activation: [linear, sigmoid, gaussian]}
  v-elm:
    n_hidden: [25, 50, 100, 150, 200, 250, 300, 400, 500]
    n_estimators: 7
    alpha: 0
    each: {activation: [linear, sigmoid, gaussian]}
  op-elm:
    tune: false
    n_hidden: 300
    alpha: 0
    each: {activation: [linear, sigmoid, gaussian]}
  svm:
    C: {log2: [-5, 16]}
    gamma: {log2: [-15, 3]}
    each: {kernel: [linear, sigmoid, rbf]}
  bp:
    tune: false
    n_hidden: 80
    repeats: 10
    each: {activation: [linear, sigmoid, gaussian]}
  elm:
    n_hidden: [25, 50, 100, 150, 200, 250, 300, 400, 500]
    alpha: 0
    each: {activation: [linear, sigmoid, gaussian]}
tuners: grid
validation: {repeats: 50, identity: none}
