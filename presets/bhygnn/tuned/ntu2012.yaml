# The best of 11 trials on validation accuracy, at 50/25/25.
epochs: 200
validate_every: 4
lr: 0.01
weight_decay: 0.002
layers: 1
hidden: 64
dropout: 0.6
heads: 2
latent: 8
gate_rate: 0.9

# Beyond the paper.
averaging: 0.95
robust_numbers: true
smoothing: 0.3
