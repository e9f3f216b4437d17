title: What each addition in the tuned presets is worth
# A row whose switch is off in a preset repeats the first, and costs nothing.
settings: {split: 20/20/60}
measures: [test, gates]
hide: [gates]
rows:
  - {name: tuned, model: bhygnn, preset: tuned}
  - {name: no screen, model: bhygnn, preset: tuned, settings: {screen: 0}}
  - {name: no averaging, model: bhygnn, preset: tuned, settings: {averaging: 0}}
  - {name: no consistency, model: bhygnn, preset: tuned, settings: {consistency: 0}}
  - {name: no feature_dropout, model: bhygnn, preset: tuned, settings: {feature_dropout: 0}}
  - {name: no label_input, model: bhygnn, preset: tuned, settings: {label_input: 0}}
  - {name: no standardise, model: bhygnn, preset: tuned, settings: {standardise: false}}
  - {name: no root_features, model: bhygnn, preset: tuned, settings: {root_features: false}}
  - {name: no relevance, model: bhygnn, preset: tuned, settings: {relevance: 0}}
  - {name: no smoothing, model: bhygnn, preset: tuned, settings: {smoothing: 0}}
columns:
  - {data: senate}
  - {data: house}
  - {data: cora}
  - {data: pubmed}
  - {data: congress}
