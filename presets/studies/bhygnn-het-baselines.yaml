title: "BHyGNN, Table II: how the baselines' set-up matters on the heterophilic copies"
published: BHyGNN Table II
settings: {split: 20/20/60}
rows:
  - {name: HGNN, model: hgnn, preset: paper}
  - {name: HGNN with two layers, model: hgnn, preset: paper, settings: {layers: 2, hidden: 128, lr: 0.01}}
  - {name: HGNN without self-loops, model: hgnn, preset: paper, settings: {self_loops: false}}
  - {name: HCHA, model: hcha, preset: paper}
  - {name: HCHA with two layers, model: hcha, preset: paper, settings: {layers: 2, hidden: 128, lr: 0.01}}
  - {name: AllSetTransformer, model: allsettransformer, preset: paper}
  # The ablation that the paper calls AllSet. Unlike that model, it has a linear head on a node's own features.
  - {name: BHyGNN A1, model: bhygnn, preset: paper, published: allsettransformer, settings: {gates: false, incorporate: false}}
columns:
  - {data: cora-het}
  - {data: cora-ca-het}
  - {data: citeseer-het}
