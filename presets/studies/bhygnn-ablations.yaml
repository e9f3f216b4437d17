title: "BHyGNN, Figure 2: without the gates, the target or both"
settings: {split: 20/20/60}
noisy_settings: {feature_dim: 100}
plots: [test]
rows:
  - {name: BHyGNN, model: bhygnn, preset: paper}
  - {name: A1 neither, model: bhygnn, preset: paper, settings: {gates: false, incorporate: false}}
  - {name: A2 no gates, model: bhygnn, preset: paper, settings: {gates: false}}
  - {name: A3 no target, model: bhygnn, preset: paper, settings: {incorporate: false}}
columns:
  - {name: senate 1.0, data: senate, settings: {noise: 1.0}}
  - {name: synthetic 1.0, data: synthetic, settings: {noise: 1.0}}
  - {data: citeseer}
  - {data: cora-ca-het}
