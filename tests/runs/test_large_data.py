import json
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hypercli
from benchmarks.orders import write_orders
from hypercli.additions.robust_numbers import RobustNumbers
from hypercli.data import size
from hypercli.data.arrays import one_hot
from hypercli.data.hypergraph import Hypergraph
from hypercli.datasets import store
from hypercli.engine.devices import choose_runtime
from hypercli.features import cells, view
from hypercli.features.context import PARTS, Exposure, label_context, near_context
from hypercli.features.encoding import Encoding
from hypercli.features.view import View
from hypercli.nn.bhygnn import BHyGNN
from hypercli.ops.host import summed
from hypercli.predictors.forest import MOST_LEAVES, Forest
from hypercli.runs.folder import open_run
from hypercli.tasks import node_inputs


@pytest.mark.parametrize("kind", ["plain", "weighted", "muted"])
@pytest.mark.parametrize("every", [2, 9], ids=["many wanted", "few wanted"])
def test_the_near_context_is_the_first_hop_of_the_deep_one_and_hides_a_nodes_own_label(kind, every):
    random = np.random.default_rng(0)
    matrix = (random.random((90, 20)) < 0.2) * (random.uniform(1, 3, (90, 20)) if kind == "weighted" else 1)
    graph = replace(Hypergraph.from_incidence(matrix), relations=("a", "b"), edge_relations=np.arange(20) % 2)
    seen, labels = View(graph, None, None), random.integers(-1, 3, 90)
    if kind == "muted":
        seen = replace(seen, whole=graph, muted=sparse.csr_array(graph.members.multiply(np.arange(90) < 30)))
    exposure, wanted = Exposure.of(graph, one_hot(labels, 3)), np.arange(90) % every == 0
    near, deep = (
        near_context(seen, one_hot(labels, 3), exposure, None, wanted),
        label_context(seen, one_hot(labels, 3), exposure),
    )
    np.testing.assert_allclose(near[wanted], deep[wanted][:, np.r_[:6, 18:25]], atol=1e-5)
    assert not near[~wanted].any()
    own = graph.node_hashes % PARTS == 0
    changed = near_context(seen, one_hot(np.where(own, 0, labels), 3), exposure, None, wanted)
    assert np.array_equal(changed[own], near[own])
    assert not np.array_equal(changed[~own], near[~own])


@pytest.mark.parametrize(("objective", "outputs"), [("multiclass", 3), ("l1", 1)])
def test_the_compiled_forest_gives_lightgbms_scores(objective, outputs):
    random = np.random.default_rng(0)
    x = random.normal(size=(700, 4)).round(1).astype(np.float32)
    y = 1.0 * (x[:, 0] * x[:, 1] > 0)  # no row has class 2: its trees are one leaf
    booster = lightgbm.train(
        {"objective": objective, "num_class": outputs, "verbose": -1}, lightgbm.Dataset(x, y), 8
    )
    found = Forest.of(booster.model_to_string()).raw_scores(x, outputs, threads=2)
    np.testing.assert_allclose(found, booster.predict(x, raw_score=True).reshape(found.shape), atol=1e-12)


def test_the_compiled_forest_tells_neighbouring_numbers_apart_in_its_largest_trees():
    steps = np.arange(640) % 64
    x = (1 + steps * np.finfo(np.float32).eps).astype(np.float32)[:, None]
    settings = {"num_leaves": MOST_LEAVES, "min_data_in_leaf": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, np.sin(steps)), 3)
    assert booster.dump_model()["tree_info"][0]["num_leaves"] == MOST_LEAVES
    found = Forest.of(booster.model_to_string()).raw_scores(x, 1, threads=1)
    np.testing.assert_allclose(found[:, 0], booster.predict(x, raw_score=True), atol=1e-12)


@pytest.mark.parametrize("kind", ["few leaves", "many leaves"])
def test_trees_give_the_same_outputs_on_many_rows(kind, monkeypatch):
    write_orders(Path("orders"), 20_000)
    leaves, built, build = MOST_LEAVES + (kind == "many leaves"), [], Forest.of
    hypercli.train("trees", "orders", settings={"rounds": 3, "leaves": leaves}, out="run")
    wanted = hypercli.predict("run").labels
    monkeypatch.setattr("hypercli.predictors.trees.MANY_WALKS", 0)
    monkeypatch.setattr(Forest, "of", lambda text: built.append(text) or build(text))
    pd.testing.assert_frame_equal(hypercli.predict("run").labels, wanted)
    assert bool(built) == (kind == "few leaves")


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_sums_over_memberships_are_the_product(dtype):
    matrix = sparse.random_array((30, 20), density=0.1, rng=0, format="csr").astype(dtype)
    for x in (np.arange(20.0), np.random.default_rng(0).random((20, 3), np.float32), np.zeros((20, 0))):
        np.testing.assert_allclose(summed(matrix, x), matrix.toarray() @ x, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "settings"), [("auto", {"folds": 2}), ("healhgnn", {"epochs": 10, "hidden": 8})]
)
@pytest.mark.slow
def test_large_data_from_parquet_to_predictions(model, settings, monkeypatch, caplog):
    for module, name in ((size, "LARGE_MEMBERSHIPS"), (store, "MIN_BYTES"), (cells, "PIECE")):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(view, "PIECE_ROWS", 2500)
    monkeypatch.setattr("hypercli.tasks.profiles.MOST_NODES", 1000)
    caplog.set_level("INFO", "hypercli")
    write_orders(Path("orders"), 60_000)
    nodes = pd.read_parquet("orders/nodes.parquet")
    is_test = nodes["label"].notna() & (nodes["product"] % 3 == 0)
    nodes.assign(split=np.where(is_test, "test", "")).to_parquet("orders/nodes.parquet")

    report = hypercli.train(model, "orders", settings=settings, out="run", backend="torch")
    assert "lighter inputs" in caplog.text
    assert not report.config["membership_features"]
    assert "node_ids" not in json.loads(Path("run/data.json").read_text())
    assert json.loads(Path("run/metrics.json").read_text())["format_version"] == 3

    # Training scored only some nodes, and must have given those what a pass over all nodes gives.
    table = hypercli.predict("run", backend="torch").labels
    assert report.predictor.score == pytest.approx(100 * (table["label"] == nodes["label"])[is_test].mean())
    assert report.predictor.score > 25
    np.testing.assert_allclose(table.filter(like="p_").sum(axis=1), 1, atol=1e-5)

    Path("shuffled").mkdir()
    pd.read_parquet("orders/nodes.parquet")[::-1].to_parquet("shuffled/nodes.parquet")
    pd.read_parquet("orders/hyperedges.parquet").to_parquet("shuffled/hyperedges.parquet")
    assert hypercli.evaluate("run", "shuffled", backend="torch").predictor == report.predictor


@pytest.mark.parametrize(("settings", "passes"), [({}, 1), ({"label_input": 0.5}, 2)])
def test_scoring_runs_the_network_again_only_if_the_labels_reach_it(settings, passes, monkeypatch):
    monkeypatch.setattr(size, "LARGE_MEMBERSHIPS", 0)
    write_orders(Path("orders"), 20_000)
    settings = settings | {"epochs": 2, "hidden": 8}
    hypercli.train("bhygnn", "orders", settings=settings, out="run", backend="torch")
    (fitted,) = open_run("run").restore(None, choose_runtime("cpu", "torch"))
    fitted, calls, forward = fitted.task.for_scoring(fitted), [], BHyGNN.forward
    other = replace(fitted.task.view(0, fitted.task.is_given), wanted=fitted.wanted)
    anew = fitted.predictor.predict(replace(other, wanted=None))
    monkeypatch.setattr(
        BHyGNN, "forward", lambda *call, **extras: calls.append(1) or forward(*call, **extras)
    )

    first, second = fitted.outputs, fitted.predictor.predict(other)
    assert len(calls) == passes
    np.testing.assert_allclose(second[fitted.wanted], anew[fitted.wanted], atol=1e-6)
    assert not np.allclose(first, second)
    fitted.predictor.predict(replace(other, features=other.features._replace(dense=-other.features.dense)))
    assert len(calls) == passes + 1


@pytest.fixture
def stored_orders(monkeypatch):
    """With a column of words, and one that gives the label away. Returns the costly calls that are made."""
    monkeypatch.setattr(size, "LARGE_MEMBERSHIPS", 0)
    monkeypatch.setattr(store, "MIN_BYTES", 0)
    write_orders(Path("orders"), 20_000)
    nodes = pd.read_parquet("orders/nodes.parquet")
    aisle = nodes["label"].fillna(pd.Series(list("abcdefgh") * 250))
    nodes.assign(aisle=aisle).to_parquet("orders/nodes.parquet")
    calls = []

    def count(owner, name):
        call = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or call(*given))

    count(node_inputs, "find_twins")
    count(node_inputs, "fit_encoding")
    count(Encoding, "encode")
    count(RobustNumbers, "fit")
    return calls


def probabilities(data="orders", **settings):
    run = f"run-{len(list(Path().iterdir()))}"
    hypercli.train("linear", data, settings=settings, out=run)
    return hypercli.predict(run, None if data == "orders" else data).labels.filter(like="p_")


def test_a_second_run_on_a_store_repeats_the_warnings_but_not_the_work(stored_orders, monkeypatch, caplog):
    first = probabilities()
    assert stored_orders == ["find_twins", "fit_encoding", "encode", "fit"]
    caplog.clear()
    second = probabilities()
    assert len(stored_orders) == 4
    assert "determines the label by itself" in caplog.text
    assert [entry.status for entry in store.inspect(verify=True)] == ["cached"]
    monkeypatch.setattr(store, "MIN_BYTES", np.inf)
    for found in (first, second):
        pd.testing.assert_frame_equal(found, probabilities(), check_exact=True)


def test_the_shelf_serves_no_other_settings_no_changed_table_and_nothing_damaged(stored_orders):
    first, other = probabilities(), probabilities(neighbour_hops=1)
    assert not first.equals(other)
    pd.testing.assert_frame_equal(hypercli.predict("run-1").labels.filter(like="p_"), first, check_exact=True)

    (inputs,) = (dataset := hypercli.load("orders")).hypergraph.shelf.glob("robust_numbers*")
    (inputs / "dense.npy").write_bytes((inputs / "dense.npy").read_bytes()[:1000])
    pd.testing.assert_frame_equal(probabilities(neighbour_hops=1), other, check_exact=True)

    del dataset.table["aisle"]
    hypercli.train("linear", dataset, out="changed")
    assert "aisle" not in open_run("changed").schema.encoding.columns
