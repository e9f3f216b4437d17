# Every file is pinned to a commit and a checksum. A git_blob is the SHA-1 of "blob <size>\0" and the content.
# `layout` names a reader in io/readers/benchmarks.py. docs/datasets.md has the credits and licences.
# `protocol` is BHyGNN's where that paper uses the dataset, and otherwise HealHGNN's. A copy has its source's,
# and whole hypergraphs need none, since they come with an official split.

senate:
  about: US senators, grouped by committee and labelled by party
  protocol: {split: 20/20/60, noise: 1.0, feature_dim: 100}
  layout: lines
  url: https://raw.githubusercontent.com/PhilChodrow/HypergraphModularity/f43f6ed7cbe4f774dc9aeccb903547de40475d8b/data/senate-committees
  files:
    hyperedges-senate-committees.txt: {size: 19144, sha256: cdb6c44832e9ba94549cd48e0807f448ef8b6d8266da3f88e0a07794af4b5b65}
    label-names-senate-committees.txt: {size: 20, sha256: 52d6e50299ac02938e2c0996d5083f10d3bd78007cfaed73df3828b26310e514}
    node-labels-senate-committees.txt: {size: 564, sha256: bae42976ab82578ddcaf9d230c1e445f28c2bbf80c79d96d23457e488181fa00}
    node-names-senate-committees.txt: {size: 3793, sha256: 79538621a5f67449dfe36801128dc93c75d2a0c078c5ff5c2bdc775b1871c398}

house:
  about: US representatives, grouped by committee and labelled by party
  protocol: {split: 20/20/60, noise: 1.0, feature_dim: 100}
  layout: lines
  url: https://raw.githubusercontent.com/PhilChodrow/HypergraphModularity/f43f6ed7cbe4f774dc9aeccb903547de40475d8b/data/house-committees
  files:
    hyperedges-house-committees.txt: {size: 47768, sha256: d45b8b4532034c78232e6a1abb71b28777818b51035de84c5c14d9de2264432d}
    label-names-house-committees.txt: {size: 20, sha256: 52d6e50299ac02938e2c0996d5083f10d3bd78007cfaed73df3828b26310e514}
    node-labels-house-committees.txt: {size: 2580, sha256: 3611f1fb43b0caa8a56efd0bfbdfec061a9732322b0eca45d7b05bf83f8ed7a2}
    node-names-house-committees.txt: {size: 17596, sha256: 658ef236d3e96727ab33e4ab476e0bb68c8f7afdf61cefc6c28583867e53c88f}

congress:
  about: US legislators, grouped by bill and labelled by party
  protocol: {split: 20/20/60, noise: 1.0, feature_dim: 100}
  layout: lines
  min_edge_size: 2  # gives the published 83,105 hyperedges
  url: https://raw.githubusercontent.com/PhilChodrow/HypergraphModularity/f43f6ed7cbe4f774dc9aeccb903547de40475d8b/data/congress-bills
  files:
    hyperedges-congress-bills.txt: {size: 3113285, sha256: c8592ce03d9ae7c42b4b03a9e058af57eb793853c3f0bed119849a490aa4c31f}
    label-names-congress-bills.txt: {size: 24, sha256: 1263b7a9202be7756351e41d1302a8c9fb720f097a62c484397e80c4cd780651}
    node-labels-congress-bills.txt: {size: 3436, sha256: f8680f84cca08b75ff36284918999b0b739b17270e9ecfa7d1816193455ac1e8}

walmart:
  about: Products, grouped by shopping trip and labelled by department
  protocol: {split: 20/20/60, noise: 1.0, feature_dim: 100}
  layout: lines
  url: https://raw.githubusercontent.com/PhilChodrow/HypergraphModularity/f43f6ed7cbe4f774dc9aeccb903547de40475d8b/data/walmart-trips
  files:
    hyperedges-walmart-trips.txt: {size: 2484156, sha256: 641e580c64710d30da7621ae326137dbdcf503f10cf06fd39ab20b0e1b39ec00}
    label-names-walmart-trips.txt: {size: 248, sha256: 20ab1f4c2b6ec85b54b1da71e7f5339b804375d6d6df5db7d1deb1910bf2e761}
    node-labels-walmart-trips.txt: {size: 185665, sha256: 6799bfdc85df02f62a9f8b8ae8c34a61763e69eb3c4799cee12461cefacc58ed}

cora:
  about: Papers, grouped by co-citation and labelled by topic
  protocol: {split: 20/20/60}
  layout: pickles
  features_file: features.pickle
  url: https://raw.githubusercontent.com/malllabiisc/HyperGCN/de049387d8d8c9fe6ebab83cb4b49cacfd4ed534/data/cocitation/cora
  files:
    features.pickle: {size: 404937, sha256: a20ab3c4903d6cf97d277f5ce8d26735e31d08c888cdd11e3f0a5bb78d7c0602}
    hypergraph.pickle: {size: 101905, sha256: 49abc7fff72a07de24e50d9d740d5cc63a32a40b2508995c16816fcb2729de80}
    labels.pickle: {size: 5436, sha256: 0e6edd0d971dde22c1116fa662362262163a7a6d557eafd60ac6857de4569527}

cora-ca:
  about: Cora's papers, grouped by author
  protocol: {split: 20/20/60}
  layout: pickles
  features_file: features.pickle
  url: https://raw.githubusercontent.com/malllabiisc/HyperGCN/de049387d8d8c9fe6ebab83cb4b49cacfd4ed534/data/coauthorship/cora
  files:
    features.pickle: {size: 404937, sha256: a20ab3c4903d6cf97d277f5ce8d26735e31d08c888cdd11e3f0a5bb78d7c0602}
    hypergraph.pickle: {size: 37783, sha256: 777d661210bdd122a4ce25284e07c6368e875a28122e75dca912c631db0935f6}
    labels.pickle: {size: 5436, sha256: 0e6edd0d971dde22c1116fa662362262163a7a6d557eafd60ac6857de4569527}

citeseer:
  about: Papers, grouped by co-citation and labelled by topic
  protocol: {split: 20/20/60}
  layout: pickles
  features_file: features.pickle
  url: https://raw.githubusercontent.com/malllabiisc/HyperGCN/de049387d8d8c9fe6ebab83cb4b49cacfd4ed534/data/cocitation/citeseer
  files:
    features.pickle: {size: 854949, sha256: a1b1d07241c818e1551b1b4871bbf2116fe870773373372f9dbc5582c78236f4}
    hypergraph.pickle: {size: 72410, sha256: b8deecbecef20618d4e23af5b81b1936b36810fc4565ca476353e8a6d7f5884d}
    labels.pickle: {size: 6646, sha256: c3368a596786df4208f2777e1c8017b7a2a20307aee8c7ed4f2571d9f529611d}

pubmed:
  about: Papers on diabetes, grouped by co-citation
  protocol: {split: 20/20/60}
  layout: pickles
  features_file: features.pickle
  url: https://raw.githubusercontent.com/malllabiisc/HyperGCN/de049387d8d8c9fe6ebab83cb4b49cacfd4ed534/data/cocitation/pubmed
  files:
    features.pickle: {size: 7983497, sha256: bd06c0412db6524505f01f8783059f3727a98a32362b17567094536ca1714e8d}
    hypergraph.pickle: {size: 301672, sha256: 2814bec14eee7a9358781f0ae08dd2d15958754331aad7cf8d4ae7a5fd29cceb}
    labels.pickle: {size: 374809, sha256: 1babaf269f6bc2c1453b9d4178d71c018575beb527576e29a3681e8414200827}

dblp:
  about: Papers, grouped by author and labelled by field
  protocol: {split: 20/20/60}
  layout: pickles
  features_file: features.pickle
  url: https://raw.githubusercontent.com/malllabiisc/HyperGCN/de049387d8d8c9fe6ebab83cb4b49cacfd4ed534/data/coauthorship/dblp
  files:
    features.pickle: {git_blob: 59790c57357d55e95888699910910569232e3d67}
    hypergraph.pickle: {size: 750549, sha256: a8dbbed2041a8c1b836cbc29986ca777128eb9d75f2e006da899a801971f3278}
    labels.pickle: {size: 82711, sha256: 8c95becadfa803f4dcfa56d535758619622a5f80ed18b481ab854754cd5927c8}

ntu2012:
  about: 3D shapes, grouped with their nearest neighbours
  protocol: {split: 50/25/25}
  layout: content
  url: https://raw.githubusercontent.com/ycq091044/LEGCN/d03f4745370a7493b18fb65f6d46f71b436a027b/data/NTU2012
  files:
    NTU2012.content: {size: 2190842, sha256: 09950a7774c3a266ec17df30e0f5979d7aa759d5c69dd6512cbb6319532b5913}
    NTU2012.edges: {size: 95185, sha256: 3de34493d0e37b2d1b7d5df35e0d9246e4d3dff0de39ec4fa7f16abdfacee8b8}

twitter:
  about: Accounts in the drug trade, labelled by role
  protocol: {split: 20/20/60}
  layout: flags
  features_file: features.txt
  url: https://raw.githubusercontent.com/Tianyi-Billy-Ma/OPBench/06805f61427af04495aa3c227581ec607592ca43/datasets/hypergraphs/twitter_hydrug_role/raw
  files:
    features.txt: {git_blob: 84294b5d60f34f86b676599750601959b0ff0697}
    hyperedges.npz: {size: 145390, sha256: 87684d4a95f5b2f00c637961b703bf54bd567b6a02a0ba22af5990564331794b}
    labels.txt: {size: 23488, sha256: 9c7c84638330ec580d3d8164ea5337c271b1929520eefb7189bfbdc57affb379}

synthetic:
  about: Four classes in mixed groups; generated, so no download
  protocol: {split: 20/20/60, noise: 1.0, feature_dim: 100}
  generator: true

csbm:
  about: Two classes at a chosen heterophily; generated
  protocol: {split: 50/25/25, noise: 1.0}
  generator: true

transfer:
  about: A label to carry over a chosen distance; generated
  protocol: {split: 50/25/25}
  generator: true

swap:
  about: Two distant nodes that must swap their numbers; generated
  protocol: {split: 50/25/25}
  generator: true

clumps:
  about: Small hypergraphs with two numbers each to predict; generated
  generator: true

peptides-func:
  about: Peptides, each with ten functions to predict; non-commercial use only
  terms: is released under CC BY-NC 4.0, for non-commercial use only
  layout: peptides
  url: https://raw.githubusercontent.com/tmlr-group/NeuralAtom/6be4cfe63ad16c3d0bf5c37a55704da17feb8f3d/2D_Molecule/data/peptides-functional
  files:
    peptide_multi_class_dataset.csv.gz: {size: 769970, sha256: e314f7dfb1ac46ef83fe5f5aa4fe502ad4527da633b64e6b997cb0c452511de3, upstream_folder: raw}
    splits_random_stratified_peptide.pickle: {size: 124533, sha256: 4573079852cce8867ad2d734c5dd22d77538bbe9f628223a8d4b3b531f6fffd0}

cora-het: {about: Heterophilic copy of cora, augments: cora}
cora-ca-het: {about: Heterophilic copy of cora-ca, augments: cora-ca}
citeseer-het: {about: Heterophilic copy of citeseer, augments: citeseer}
pubmed-het: {about: Heterophilic copy of pubmed, augments: pubmed}
dblp-het: {about: Heterophilic copy of dblp, augments: dblp}
twitter-het: {about: Heterophilic copy of twitter, augments: twitter}
