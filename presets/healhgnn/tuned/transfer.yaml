# Chosen on validation accuracy. `layers` must be the distance.
epochs: 60
validate_every: 5
patience: 4
lr: 0.01
layers: 6
hidden: 32
dropout: 0

# Beyond the paper.
relay: 16
