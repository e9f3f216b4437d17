# Chosen on validation accuracy.
epochs: 200
validate_every: 4
lr: 0.01
weight_decay: 0.002
layers: 1
hidden: 64
dropout: 0.5
heads: 2
latent: 8
gate_rate: 0.9

# Beyond the paper.
feature_dropout: 0.6
consistency: 1
averaging: 0.95
relevance: 0.4
smoothing: 0.5
self_loops: true
membership_features: true
