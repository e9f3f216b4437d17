# The paper's.
epochs: 500

# Ours, from the paper's grid: the best of a few points on validation accuracy.
hidden: 64
lr: 0.01
weight_decay: 0.001

# Ours: the paper gives no value.
gate_rate: 0.9
layers: 1
heads: 4
latent: 16
dropout: 0.5
alpha: 0.1
beta: 0.01
validate_every: 5
patience: 15

# An option of the authors' code, worth a point of validation accuracy here.
feature_dropout: 0.2
