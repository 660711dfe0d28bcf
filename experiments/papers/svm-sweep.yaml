# The SVM paper's Figures 10 and 11: tuning score and time of GA and PSO at 15 sizes, beside 3 grids.
data: enzymes
models:
  svm: {gamma: {log2: [-15, 3]}, C: {log2: [-5, 16]}}   # gamma's 16 bits come first
tuners:
  ga:
    roulette: raw
    each: {population: [20, 40, 60, 80, 100], generations: [10, 20, 30]}
  pso:
    each: {particles: [20, 40, 60, 80, 100], iterations: [10, 20, 30]}
  grid:
    each: {step: [2, 1, 0.5]}
validation: {folds: 10, outer_folds: none, repeats: 5, identity: none}
