# Each paper's accuracy for its own model, as [mean, deviation].
# noise and feature_dim apply to the datasets with noisy features; a null width is one column per class.
- model: bhygnn
  table: Table I
  split: 20/20/60
  noise: 0.6
  feature_dim: 100
  accuracy:
    senate: [67.87, 2.13]
    synthetic: [58.10, 1.44]
    congress: [95.45, 0.62]
    house: [80.23, 1.31]
    walmart: [79.94, 1.31]
- model: bhygnn
  table: Table I
  split: 20/20/60
  noise: 1.0
  feature_dim: 100
  accuracy:
    senate: [58.41, 3.11]
    synthetic: [47.32, 2.29]
    congress: [93.72, 0.86]
    house: [67.36, 2.14]
    walmart: [66.85, 1.04]
- model: bhygnn
  table: Table II
  split: 20/20/60
  noise: null
  feature_dim: null
  accuracy:
    twitter-het: [72.86, 0.94]
    twitter: [75.61, 0.76]
    citeseer-het: [68.95, 1.60]
    citeseer: [70.12, 1.12]
    dblp-het: [85.05, 0.25]
    dblp: [90.93, 0.31]
    cora-het: [69.26, 1.04]
    cora: [75.87, 0.70]
    cora-ca-het: [70.99, 1.55]
    cora-ca: [80.72, 0.58]
    pubmed-het: [86.90, 0.39]
    pubmed: [88.02, 0.53]
- model: bhygnn
  table: Table III
  split: 50/25/25
  noise: 1.0
  feature_dim: 100
  accuracy:
    congress: [96.41, null]
    walmart: [68.82, null]
    twitter: [77.76, null]
    cora: [81.02, null]
- model: healhgnn
  table: Table 1
  split: 50/25/25
  noise: 1.0
  feature_dim: null
  accuracy:
    dblp: [91.98, 0.31]
    citeseer: [75.06, 1.16]
    pubmed: [88.80, 0.31]
    ntu2012: [90.16, 1.78]
    congress: [93.45, 0.79]
    house: [77.18, 2.35]
    senate: [76.06, 4.13]
    walmart: [68.22, 0.56]
