# One layer, since a second averages a node's own features away among the added members.
# lr and weight_decay are the best of the 12 points of BHyGNN's grid. The rest is ours.
epochs: 500
patience: 50
lr: 0.1
weight_decay: 0
layers: 1
self_loops: true
