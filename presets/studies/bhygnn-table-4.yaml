title: "BHyGNN, Table IV: the gate rate"
published: BHyGNN Table IV
settings: {split: 20/20/60}
noisy_settings: {feature_dim: 100}
rows:
  - {name: lambda 0.1, model: bhygnn, preset: paper, settings: {gate_rate: 0.1}, published: bhygnn lambda=0.1}
  - {name: lambda 0.3, model: bhygnn, preset: paper, settings: {gate_rate: 0.3}, published: bhygnn lambda=0.3}
  - {name: lambda 0.5, model: bhygnn, preset: paper, settings: {gate_rate: 0.5}, published: bhygnn lambda=0.5}
  - {name: lambda 0.7, model: bhygnn, preset: paper, settings: {gate_rate: 0.7}, published: bhygnn lambda=0.7}
  - {name: lambda 0.9, model: bhygnn, preset: paper, settings: {gate_rate: 0.9}, published: bhygnn lambda=0.9}
columns:
  - {name: senate 1.0, data: senate, settings: {noise: 1.0}}
  - {name: synthetic 1.0, data: synthetic, settings: {noise: 1.0}}
  - {data: citeseer}
  - {data: twitter}
