# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is real-features.yaml's.
epochs: 500
lr: 0.0001
layers: 1
hidden: 256
dropout: 0.2
patience: 20
self_loops: true
weight_decay: 0.01
