# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is real-features.yaml's.
epochs: 500
patience: 50
lr: 0.001
weight_decay: 0.001
layers: 1
hidden: 128
dropout: 0.7
distance: 2
restart: 0.1
