# For any model that has no default space of its own.
lr: {low: 0.001, high: 0.03, log: true}
weight_decay: {low: 1.0e-6, high: 0.03, log: true}
hidden: [32, 64, 128]
layers: [1, 2]
dropout: {low: 0, high: 0.8}
