# The paper's.
epochs: 500

# Ours, from the paper's grid: the best of 8 points on validation accuracy, on one split.
hidden: 64
lr: 0.001
weight_decay: 0.0

# Ours: the paper gives no value.
gate_rate: 0.9
layers: 1
heads: 4
latent: 16
dropout: 0.5
alpha: 0.1
beta: 0.01
validate_every: 5
patience: 0  # the score rests at that of a node's own features before it climbs

# An option of the authors' code. Without it the model fits the noise in a node's own features.
feature_dropout: 0.5
