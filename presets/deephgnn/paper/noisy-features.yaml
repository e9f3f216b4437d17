# lr and weight_decay are the best of the 12 points of BHyGNN's grid on House. The rest is ours.
epochs: 500
patience: 50
lr: 0.001
weight_decay: 0.001
layers: 4
hidden: 128
dropout: 0.5
restart: 0.1
self_loops: true
