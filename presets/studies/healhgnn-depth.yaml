title: "HealHGNN, Figure 6: depth from 2 to 64 layers"
settings: {split: 50/25/25}
noisy_settings: {noise: 1.0, feature_dim: null}
measures: [test, energy]
plots: [test, energy]
x_label: layers
rows:
  - {name: HealHGNN, model: healhgnn, preset: paper}
  - {name: HGNN, model: hgnn, preset: paper}
columns:
  - {name: senate 2, data: senate, panel: senate, x: 2, settings: {layers: 2}}
  - {name: senate 4, data: senate, panel: senate, x: 4, settings: {layers: 4}}
  - {name: senate 8, data: senate, panel: senate, x: 8, settings: {layers: 8}}
  - {name: senate 16, data: senate, panel: senate, x: 16, settings: {layers: 16}}
  - {name: senate 32, data: senate, panel: senate, x: 32, settings: {layers: 32}}
  - {name: senate 64, data: senate, panel: senate, x: 64, settings: {layers: 64}}
  - {name: house 2, data: house, panel: house, x: 2, settings: {layers: 2}}
  - {name: house 4, data: house, panel: house, x: 4, settings: {layers: 4}}
  - {name: house 8, data: house, panel: house, x: 8, settings: {layers: 8}}
  - {name: house 16, data: house, panel: house, x: 16, settings: {layers: 16}}
  - {name: house 32, data: house, panel: house, x: 32, settings: {layers: 32}}
  - {name: house 64, data: house, panel: house, x: 64, settings: {layers: 64}}
  - {name: cora 2, data: cora, panel: cora, x: 2, settings: {layers: 2}}
  - {name: cora 4, data: cora, panel: cora, x: 4, settings: {layers: 4}}
  - {name: cora 8, data: cora, panel: cora, x: 8, settings: {layers: 8}}
  - {name: cora 16, data: cora, panel: cora, x: 16, settings: {layers: 16}}
  - {name: cora 32, data: cora, panel: cora, x: 32, settings: {layers: 32}}
  - {name: cora 64, data: cora, panel: cora, x: 64, settings: {layers: 64}}
  - {name: citeseer 2, data: citeseer, panel: citeseer, x: 2, settings: {layers: 2}}
  - {name: citeseer 4, data: citeseer, panel: citeseer, x: 4, settings: {layers: 4}}
  - {name: citeseer 8, data: citeseer, panel: citeseer, x: 8, settings: {layers: 8}}
  - {name: citeseer 16, data: citeseer, panel: citeseer, x: 16, settings: {layers: 16}}
  - {name: citeseer 32, data: citeseer, panel: citeseer, x: 32, settings: {layers: 32}}
  - {name: citeseer 64, data: citeseer, panel: citeseer, x: 64, settings: {layers: 64}}
