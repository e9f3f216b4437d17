# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is noisy-features.yaml's.
epochs: 500
patience: 50
lr: 0.001
layers: 1
hidden: 128
dropout: 0.2
self_loops: true
weight_decay: 0.01
