title: "Carrying a class over a distance, on the shapes of HealHGNN's Figure 5"
plots: [test]
x_label: distance; for single, size
rows:
  - {name: HealHGNN, model: healhgnn, preset: paper}
  - {name: HealHGNN with relay, model: healhgnn, preset: tuned}
  - {name: HealHGNN no source, model: healhgnn, preset: paper, settings: {source: false}}
  - {name: HGNN, model: hgnn, preset: paper}
  - {name: ED-HNN, model: edhnn, preset: paper}
  - {name: MLP, model: mlp, preset: paper}
columns:
  - {name: single 4, data: "transfer:shape=single,size=4", panel: single, x: 4, settings: {layers: 1}}
  - {name: single 16, data: "transfer:shape=single,size=16", panel: single, x: 16, settings: {layers: 1}}
  - {name: path 2, data: "transfer:shape=path,distance=2", panel: path, x: 2, settings: {layers: 2}}
  - {name: path 3, data: "transfer:shape=path,distance=3", panel: path, x: 3, settings: {layers: 3}}
  - {name: path 4, data: "transfer:shape=path,distance=4", panel: path, x: 4, settings: {layers: 4}}
  - {name: path 6, data: "transfer:shape=path,distance=6", panel: path, x: 6, settings: {layers: 6}}
  - {name: path 10, data: "transfer:shape=path,distance=10", panel: path, x: 10, settings: {layers: 10}}
  - {name: ring 2, data: "transfer:shape=ring,distance=2", panel: ring, x: 2, settings: {layers: 2}}
  - {name: ring 3, data: "transfer:shape=ring,distance=3", panel: ring, x: 3, settings: {layers: 3}}
  - {name: ring 4, data: "transfer:shape=ring,distance=4", panel: ring, x: 4, settings: {layers: 4}}
  - {name: ring 6, data: "transfer:shape=ring,distance=6", panel: ring, x: 6, settings: {layers: 6}}
  - {name: ring 10, data: "transfer:shape=ring,distance=10", panel: ring, x: 10, settings: {layers: 10}}
  - {name: dumbbell 6, data: "transfer:shape=dumbbell,distance=6", panel: dumbbell, x: 6, settings: {layers: 6}}
  - {name: dumbbell 8, data: "transfer:shape=dumbbell,distance=8", panel: dumbbell, x: 8, settings: {layers: 8}}
  - {name: dumbbell 10, data: "transfer:shape=dumbbell,distance=10", panel: dumbbell, x: 10, settings: {layers: 10}}
  # Two layers too few: these must stay at chance.
  - {name: path 3 too shallow, data: "transfer:shape=path,distance=3", panel: too shallow, x: 3, settings: {layers: 1}}
  - {name: path 4 too shallow, data: "transfer:shape=path,distance=4", panel: too shallow, x: 4, settings: {layers: 2}}
  - {name: path 10 too shallow, data: "transfer:shape=path,distance=10", panel: too shallow, x: 10, settings: {layers: 8}}
