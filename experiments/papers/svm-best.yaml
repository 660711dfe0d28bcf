# The SVM paper's Table 3: each tuner's best case in svm-sweep.yaml, with held-out scores by class.
data: enzymes
models:
  svm: {gamma: {log2: [-15, 3]}, C: {log2: [-5, 16]}}
tuners:
  ga: {population: 100, generations: 30, roulette: raw}
  pso: {particles: 100, iterations: 30}
  grid: {step: 0.5}
validation: {folds: 10, outer_folds: 10, identity: none}
