# The grid of BHyGNN's paper.
hidden: [64, 128, 256, 512]
weight_decay: [0, 0.001, 0.01]
lr: [0.1, 0.01, 0.001, 0.0001]
