# lr and weight_decay are the best of the 12 points of BHyGNN's grid on House. The rest is ours.
epochs: 500
patience: 50
lr: 0.1
weight_decay: 0.01
layers: 2
hidden: 128
heads: 4
dropout: 0.7
