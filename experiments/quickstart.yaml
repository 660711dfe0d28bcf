# Grid, GA and PSO each tune an SVM and an ELM, on enzyme classes and on protein superfamilies.
data:
  - {train: enzymes, features: [ngram, alignment]}
  - {train: superfamilies, features: [ngram, alignment]}
models:
  svm: {C: {log2: [-5, 16]}, gamma: {log2: [-15, 3]}}
  elm: {n_hidden: {int: [10, 500]}, activation: [sigmoid, gaussian]}
tuners:
  grid: {step: 2}
  ga: {population: 20}
  pso: {particles: 20}
budget: {evaluations: 110}
validation: {folds: 5, outer_folds: 5}
scoring: accuracy
seed: 0
