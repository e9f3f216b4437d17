# On a large hypergraph, these replace the same settings of any model's default preset. Every value is ours.
membership_features: false
group_labels: 0
group_words: false
spectral_features: 0
deep_context: false

# A sample shows a network only part of each neighbourhood. These inputs are computed from all of it.
neighbour_hops: 2

# Many labels need less regularisation, and mini-batches need a learning rate that falls.
feature_dropout: 0.0
dropout: 0.2
schedule: cosine
epochs: 100
patience: 0
