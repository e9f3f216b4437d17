# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is real-features.yaml's.
epochs: 500
patience: 50
lr: 0.001
weight_decay: 0.01
layers: 2
hidden: 256
heads: 4
dropout: 0.7
feature_dropout: 0.7
