# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is real-features.yaml's,
# but for its feature dropout, which suits words and not these numbers.
epochs: 500
patience: 50
lr: 0.01
weight_decay: 0.001
layers: 2
hidden: 64
dropout: 0.5
self_loops: true
