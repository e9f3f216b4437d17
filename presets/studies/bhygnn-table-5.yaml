title: "BHyGNN, Table V: the width"
published: BHyGNN Table V
settings: {split: 20/20/60}
noisy_settings: {feature_dim: 100}
rows:
  - {name: BHyGNN 64, model: bhygnn, preset: paper, settings: {hidden: 64}, published: bhygnn hidden=64}
  - {name: BHyGNN 128, model: bhygnn, preset: paper, settings: {hidden: 128}, published: bhygnn hidden=128}
  - {name: BHyGNN 256, model: bhygnn, preset: paper, settings: {hidden: 256}, published: bhygnn hidden=256}
  - {name: BHyGNN 512, model: bhygnn, preset: paper, settings: {hidden: 512}, published: bhygnn hidden=512}
  - {name: AllSetTransformer 64, model: allsettransformer, preset: paper, settings: {hidden: 64}, published: allsettransformer hidden=64}
  - {name: AllSetTransformer 128, model: allsettransformer, preset: paper, settings: {hidden: 128}, published: allsettransformer hidden=128}
  - {name: AllSetTransformer 256, model: allsettransformer, preset: paper, settings: {hidden: 256}, published: allsettransformer hidden=256}
  - {name: AllSetTransformer 512, model: allsettransformer, preset: paper, settings: {hidden: 512}, published: allsettransformer hidden=512}
  - {name: ED-HNN 64, model: edhnn, preset: paper, settings: {hidden: 64}, published: edhnn hidden=64}
  - {name: ED-HNN 128, model: edhnn, preset: paper, settings: {hidden: 128}, published: edhnn hidden=128}
  - {name: ED-HNN 256, model: edhnn, preset: paper, settings: {hidden: 256}, published: edhnn hidden=256}
  - {name: ED-HNN 512, model: edhnn, preset: paper, settings: {hidden: 512}, published: edhnn hidden=512}
columns:
  - {name: house 0.6, data: house, settings: {noise: 0.6}}
