title: "HealHGNN, section 5.6: without the source, the boundary or the coupling"
# Without the source term a model can sit at the majority class for hundreds of epochs, and would be stopped there.
settings: {split: 50/25/25, patience: 0}
noisy_settings: {noise: 1.0, feature_dim: null}
rows:
  - {name: HealHGNN, model: healhgnn, preset: paper}
  - {name: no source, model: healhgnn, preset: paper, settings: {source: false}}
  - {name: no boundary, model: healhgnn, preset: paper, settings: {boundary: false}}
  - {name: no coupling, model: healhgnn, preset: paper, settings: {coupling: 0}}
  - {name: none of the three, model: healhgnn, preset: paper, settings: {source: false, boundary: false, coupling: 0}}
columns:
  - {data: senate}
  - {data: house}
  - {data: cora-ca}
  - {data: citeseer}
