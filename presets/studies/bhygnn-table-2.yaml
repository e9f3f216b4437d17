title: "BHyGNN, Table II: homophilic hypergraphs and their heterophilic copies"
published: BHyGNN Table II
settings: {split: 20/20/60}
measures: [test, gates]
rows:
  - {name: BHyGNN paper, model: bhygnn, preset: paper}
  - {name: BHyGNN tuned, model: bhygnn, preset: tuned}
  - {name: MLP, model: mlp, preset: paper}
columns:
  - {data: cora}
  - {data: cora-het}
  - {data: cora-ca}
  - {data: cora-ca-het}
  - {data: citeseer}
  - {data: citeseer-het}
  - {data: pubmed}
  - {data: pubmed-het}
  - {data: dblp}
  - {data: dblp-het}
  - {data: twitter}
  - {data: twitter-het}
