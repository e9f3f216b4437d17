title: "HealHGNN, Figure 4: the Long Range Graph Benchmark's peptides"
runs: 4
plots: [test]
rows:
  - {name: HealHGNN, model: healhgnn}
  - {name: HGNN, model: hgnn, settings: {self_loops: true}}
  - {name: MLP, model: mlp}
columns:
  - {data: peptides-func}
