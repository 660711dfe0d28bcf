# Enzyme classes from ESM-2 embeddings. It needs: pip install torch transformers
# The first run downloads the model and embeds 492 proteins, which takes a minute or two on a CPU.
data:
  train: enzymes
  features: esm2
models:
  svm: {C: {log2: [-5, 16]}, gamma: {log2: [-15, 3]}}
validation: {folds: 5, outer_folds: 5}
seed: 0
