# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is noisy-features.yaml's.
epochs: 1000
lr: 0.01
weight_decay: 0
layers: 2
hidden: 128
dropout: 0.5
patience: 50
self_loops: true
