# svm-best.yaml with hpopt's best features in place of the n-grams. It needs the esm extra.
data:
  train: enzymes
  features: [esm2: {model: facebook/esm2_t12_35M_UR50D}, alignment]
models:
  svm: {gamma: {log2: [-15, 3]}, C: {log2: [-5, 16]}}
tuners:
  ga: {population: 100, generations: 30, roulette: raw}
  pso: {particles: 100, iterations: 30}
  grid: {step: 0.5}
validation: {folds: 10, outer_folds: 10, identity: none}
