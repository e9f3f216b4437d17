# Start from the `tuned` preset, which says which switches are on.
weight_decay: {low: 1.0e-4, high: 0.1, log: true}
dropout: [0.1, 0.3, 0.5, 0.7]
feature_dropout: [0, 0.3, 0.6, 0.75]
consistency: [0, 1, 2]
gate_rate: [0.5, 0.9]
