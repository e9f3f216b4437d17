"""All models meet a dataset under one protocol, unless a paper's own table has another."""

from dataclasses import replace
from functools import cache

import pytest

from hypercli.data.dataset import Origin
from hypercli.datasets.registry import datasets
from hypercli.runs import presets
from hypercli.runs.presets import resolve_config
from hypercli.shipped import PRESETS, preset_names
from tests.support import NETWORKS, dataset, write

CLASSES = 3
WHOLES = {"clumps", "peptides-func"}
# Split, noise and feature width, as the papers state them.
BHYGNN = dict.fromkeys(["senate", "house", "congress", "walmart", "synthetic"], ("20/20/60", 1.0, 100))
BHYGNN |= dict.fromkeys(
    ["cora", "cora-ca", "citeseer", "pubmed", "dblp", "twitter"], ("20/20/60", None, None)
)
HEALHGNN = dict.fromkeys(["senate", "house", "congress", "walmart", "csbm"], ("50/25/25", 1.0, CLASSES))
HEALHGNN |= dict.fromkeys(
    ["citeseer", "pubmed", "dblp", "ntu2012", "transfer", "swap"], ("50/25/25", None, None)
)


def data(benchmark):
    return dataset([], list(range(CLASSES)), benchmark=benchmark)


def protocol(config):
    return config.split, config.noise, config.feature_dim


def is_shipped(model, preset, name):
    files = {file.stem for file in (PRESETS / model / preset).glob("*")}
    return preset == "default" or bool(files & {name, "any", "real-features"})


@pytest.mark.parametrize("model", NETWORKS)
def test_every_preset_has_the_protocol_of_its_dataset_or_of_its_own_paper(model, monkeypatch):
    monkeypatch.setattr(presets, "read_preset", cache(presets.read_preset))
    for name in datasets().keys() - WHOLES:
        usual = (HEALHGNN | BHYGNN)[name.removesuffix("-het")]
        of_paper = HEALHGNN.get(name, usual) if model == "healhgnn" else usual
        for preset in (preset for preset in preset_names(model) if is_shipped(model, preset, name)):
            expected = usual if preset == "default" else of_paper
            assert protocol(resolve_config(model, data(name), preset)) == expected, (name, preset)
        unasked = resolve_config(model, data(name))
        assert protocol(unasked) == (of_paper if is_shipped(model, "paper", name) else usual), name
        assert (unasked.label_input, unasked.structure_features) == (0, False), name
    assert protocol(resolve_config(model, data(None))) == ("70/15/15", None, None)


def test_an_augmented_copy_is_in_no_papers_table():
    copy = replace(data("senate"), origin=Origin("senate", is_copy=True))
    assert protocol(resolve_config("healhgnn", copy)) == BHYGNN["senate"]


def test_labels_are_input_on_a_benchmark_only_when_asked_for():
    def label_input(*arguments):
        return resolve_config("healhgnn", data("synthetic"), *arguments).label_input

    assert label_input(write("a.yaml", "lr: 0.1")) == 0
    assert label_input(write("b.yaml", "label_input: 0.3")) == label_input(None, {"label_input": 0.3}) == 0.3
    for name, preset, is_on in (
        ("synthetic", None, False),
        ("synthetic", "default", True),
        (None, None, True),
    ):
        for model in ("healhgnn", "auto"):
            assert resolve_config(model, data(name), preset).label_context == is_on


def test_a_file_and_the_options_override_the_protocol():
    file = write("p.yaml", "split: 60/20/20\nnoise: 0.2\nfeature_dim: null")
    assert protocol(resolve_config("bhygnn", data("senate"), file)) == ("60/20/20", 0.2, CLASSES)
    assert protocol(resolve_config("healhgnn", data("senate"), None, {"noise": 0})) == (
        "50/25/25",
        0,
        CLASSES,
    )
