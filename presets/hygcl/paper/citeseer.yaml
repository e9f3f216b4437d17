# The authors' settings for Cora.
lr: 0.001
layers: 1

# Ours, the best of 12 trials. The authors' noise of up to 1 in each of 3,703 columns drowns a paper's few words.
epochs: 200
patience: 50
weight_decay: 0.01
hidden: 64
dropout: 0.35
view_noise: 0.1
self_loops: true
