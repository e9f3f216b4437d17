# The paper's.
epochs: 500

# Ours, from the paper's grid: the best of a small search over width, depth and dropout, on one validation split.
hidden: 256
lr: 0.001
weight_decay: 0.0

# Ours: the paper gives no value.
gate_rate: 0.9
layers: 1
heads: 8
latent: 16
dropout: 0.5
alpha: 0.1
beta: 0.01
validate_every: 10
patience: 0  # the score rests at that of a node's own features before it climbs
