# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is real-features.yaml's.
layers: 2
hidden: 128
dropout: 0.5
epochs: 500
lr: 0.01
weight_decay: 0.001
patience: 50
self_loops: true
