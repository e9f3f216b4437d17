title: "HealHGNN, Figure 5: the error in swapping two distant values"
plots: [test]
x_label: distance; for single, size
rows:
  - {name: HealHGNN, model: healhgnn, preset: paper}
  - {name: HGNN, model: hgnn, preset: paper}
  - {name: ED-HNN, model: edhnn, preset: paper}
  - {name: MLP, model: mlp, preset: paper, settings: {layers: 2}}
columns:
  - {name: single 4, data: "swap:shape=single,size=4", panel: single, x: 4, settings: {layers: 1}}
  - {name: single 16, data: "swap:shape=single,size=16", panel: single, x: 16, settings: {layers: 1}}
  - {name: path 3, data: "swap:shape=path,distance=3", panel: path, x: 3, settings: {layers: 3}}
  - {name: path 6, data: "swap:shape=path,distance=6", panel: path, x: 6, settings: {layers: 6}}
  - {name: path 10, data: "swap:shape=path,distance=10", panel: path, x: 10, settings: {layers: 10}}
  - {name: ring 3, data: "swap:shape=ring,distance=3", panel: ring, x: 3, settings: {layers: 3}}
  - {name: ring 6, data: "swap:shape=ring,distance=6", panel: ring, x: 6, settings: {layers: 6}}
  - {name: ring 10, data: "swap:shape=ring,distance=10", panel: ring, x: 10, settings: {layers: 10}}
  - {name: dumbbell 6, data: "swap:shape=dumbbell,distance=6", panel: dumbbell, x: 6, settings: {layers: 6}}
  - {name: dumbbell 10, data: "swap:shape=dumbbell,distance=10", panel: dumbbell, x: 10, settings: {layers: 10}}
  # As Gravina et al. score it.
  - {name: "path 3, all nodes", data: "swap:shape=path,distance=3,scored=all", panel: "path, all nodes", x: 3, settings: {layers: 3}}
  - {name: "path 10, all nodes", data: "swap:shape=path,distance=10,scored=all", panel: "path, all nodes", x: 10, settings: {layers: 10}}
