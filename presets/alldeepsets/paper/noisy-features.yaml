# BHyGNN's protocol. The settings are ours, and were not searched.
split: 20/20/60
noise: 1.0
feature_dim: 100
epochs: 500
patience: 50
lr: 0.001
weight_decay: 0.001
layers: 1
hidden: 64
dropout: 0.5
self_loops: true
