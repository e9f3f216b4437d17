# The paper's protocol.
split: 50/25/25

# Chosen on validation accuracy.
epochs: 150
validate_every: 5
lr: 0.01
weight_decay: 0.001
layers: 1
hidden: 64
dropout: 0.3
tau: 0.5

# Beyond the paper.
feature_dropout: 0.2
consistency: 1
averaging: 0.9
root_features: true
relevance: 0.5
label_input: 0.5
