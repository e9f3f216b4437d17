title: "HealHGNN, Table 1: node classification"
published: HealHGNN Table 1
settings: {split: 50/25/25}
noisy_settings: {noise: 1.0, feature_dim: null}
rows:
  - {name: HealHGNN paper, model: healhgnn, preset: paper}
  - {name: HealHGNN tuned, model: healhgnn, preset: tuned}
  - {name: MLP, model: mlp, preset: paper}
columns:
  - {data: senate}
  - {data: house}
  - {data: congress}
  - {data: walmart}
  - {data: citeseer}
  - {data: pubmed}
  - {data: ntu2012}
  - {data: dblp}
