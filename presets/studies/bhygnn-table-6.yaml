title: "BHyGNN, Table VI: time beside ED-HNN, at equal size"
# Use --jobs 1 on an idle machine.
settings: {split: 20/20/60, feature_dim: 100, hidden: 64, layers: 1, validate_every: 1}
measures: [test, timing]
rows:
  - {name: BHyGNN, model: bhygnn, preset: paper}
  - {name: ED-HNN, model: edhnn, preset: paper}
columns:
  - {name: senate 0.6, data: senate, settings: {noise: 0.6}}
  - {name: synthetic 0.6, data: synthetic, settings: {noise: 0.6}}
  - {name: house 0.6, data: house, settings: {noise: 0.6}}
  - {name: congress 0.6, data: congress, settings: {noise: 0.6}}
  - {name: walmart 0.6, data: walmart, settings: {noise: 0.6}}
