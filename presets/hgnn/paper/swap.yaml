# Ours, and not searched. `layers` must be the distance.
metric: rmse
epochs: 200
validate_every: 5
patience: 10
lr: 0.01
layers: 6
hidden: 32
dropout: 0
precision: float32  # bfloat16 would round the values
