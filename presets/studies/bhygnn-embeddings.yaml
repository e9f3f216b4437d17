title: "BHyGNN, Figure 3: t-SNE of the embeddings"
runs: 1
settings: {split: 20/20/60}
noisy_settings: {feature_dim: 100}
measures: [test, embedding]
plots: [embedding]
rows:
  - {name: BHyGNN, model: bhygnn, preset: paper}
  - {name: AllSetTransformer, model: allsettransformer, preset: paper}
  - {name: ED-HNN, model: edhnn, preset: paper}
columns:
  - {name: house 0.6, data: house, settings: {noise: 0.6}}
  - {name: house 1.0, data: house, settings: {noise: 1.0}}
