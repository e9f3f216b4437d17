# The paper's protocol.
split: 50/25/25
noise: 1.0
feature_dim: null

# Chosen on validation accuracy.
epochs: 200
validate_every: 10
lr: 0.02
weight_decay: 0
layers: 2
hidden: 32
dropout: 0
tau: 0.5

# Beyond the paper.
averaging: 0.9
label_input: 0.8
structure_features: true
