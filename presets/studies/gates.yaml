title: Whether BHyGNN's broadcast gates find the injected members, and whether that helps
settings: {split: 20/20/60}
measures: [test, gates]
rows:
  - {name: paper, model: bhygnn, preset: paper}
  - {name: tuned, model: bhygnn, preset: tuned}
  - {name: tuned without gates, model: bhygnn, preset: tuned, settings: {gates: false}}
columns:
  - {data: cora-ca-het}
  - {data: cora-het}
  - {data: citeseer-het}
  - {data: pubmed-het}
