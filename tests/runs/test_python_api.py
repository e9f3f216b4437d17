"""What a user of pandas and scikit-learn expects."""

import pickle
import random
import re
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hypercli
from hypercli import Hypergraph, NodeClassifier, Source
from hypercli.errors import InputError
from tests.support import EXAMPLE, ROOT, python

QUICK = {"epochs": 20, "hidden": 16}


@pytest.fixture
def frames():
    """The example, with whole numbers as ids and labels."""
    orders, products = pd.read_csv(EXAMPLE / "orders.csv"), pd.read_csv(EXAMPLE / "products.csv")
    for table in (orders, products):
        table["product"] = table["product"].str[1:].astype(int)
    products["category"] = products["category"].map({"Bakery": 10, "Garden": 2, "Kitchen": 3, "Pets": 4})
    return orders, products.astype({"category": "Int64", "brand": "category"})


def test_frames_train_as_their_files_do_and_ids_keep_their_type(frames):
    orders, products = frames[0], frames[1][:-3]  # three products are in orders only
    orders.to_csv("orders.csv", index=False)
    products.to_csv("products.csv", index=False)
    untouched = orders.copy(), products.copy()
    in_memory = Source(orders, products.set_index("product"), label_column="category")
    files = Source(Path("orders.csv"), Path("products.csv"), label_column="category")
    ours, theirs = (hypercli.train("hgnn", source, settings=QUICK) for source in (in_memory, files))
    pd.testing.assert_frame_equal(*(each.frame().drop(columns="seconds") for each in (ours, theirs)))
    labels = hypercli.predict(ours.run_dir, Source(orders, products)).frame()
    assert labels["id"].dtype == products["product"].dtype
    assert len(labels.merge(orders, left_on="id", right_on="product")) == len(orders)
    assert orders.equals(untouched[0]) and products.equals(untouched[1])
    with pytest.raises(InputError, match="data in memory"):
        hypercli.evaluate(ours.run_dir)


def test_every_call_takes_a_source_and_its_result_has_a_frame(frames, workers_in_this_process):
    source = Source(*frames, label_column="category")
    assert hypercli.homophily(source).frame()["id"].tolist() == frames[1]["product"].tolist()
    assert hypercli.spectrum(source).frame()["largest_component"].item() > 250
    assert hypercli.augment(source, "mixed").frame()["added_members"].item() == len(
        pd.read_parquet("mixed/added.parquet")
    )
    assert hypercli.fetch(["synthetic"]).frame()["status"].tolist() == ["generated"]
    hypercli.plot_homophily([source], "shop.png")
    search = hypercli.tune("mlp", source, "a.yaml", settings={"epochs": 2}, trials=2, splits=1)
    assert search.frame()["val_score"].max() == search.val_accuracy


def test_a_classifier_needs_no_folder_and_changes_no_global_state(frames):
    def state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before, products = state(), frames[1].set_index("product")
    model = clone(NodeClassifier("healhgnn", settings=QUICK | {"runs": 2}))
    with pytest.raises(NotFittedError):
        model.predict()
    labels = model.fit(source := Source(*frames, label_column="category")).predict()
    probabilities = model.predict_proba()
    assert (state(), list(Path().iterdir())) == (before, [])
    assert model.classes_.tolist() == probabilities.columns.tolist() == [2, 3, 4, 10]
    assert labels.tolist() == probabilities.idxmax(axis=1).tolist()
    known = products["category"].dropna()
    assert labels[known.index].tolist() == known.tolist()

    loaded = NodeClassifier.load(model.save("run"))
    pd.testing.assert_frame_equal(loaded.predict_proba(source), probabilities)
    assert hypercli.evaluate("run", source).predictor == model.report_.predictor
    with pytest.raises(InputError, match="already exists"):
        model.save("run")


def test_a_few_test_nodes_that_are_all_right_leave_an_interval():
    graph = Hypergraph.from_lists([range(start, 60, 2) for start in (0, 1)])
    found = (
        NodeClassifier("propagation", settings={"metric": "macro-f1"})
        .fit(graph, np.arange(60) % 2)
        .report_.predictor
    )
    assert (found.score, found.test_nodes, round(found.low)) == (100, 9, 70)


def test_a_hypergraph_from_lists_a_matrix_or_an_index():
    H = np.array([[1, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    for graph in (
        Hypergraph.from_lists([[2, 0, 1, 0], {3, 2}], nodes=range(5)),
        Hypergraph.from_incidence(sparse.csc_matrix(H)),
        Hypergraph.from_hyperedge_index(torch.tensor([[0, 1, 2, 2, 3], [0, 0, 0, 1, 1]]), num_nodes=5),
    ):
        assert (graph.members.T.toarray().tolist(), list(graph.ids)) == (H.tolist(), [0, 1, 2, 3, 4])
    assert list(Hypergraph.from_lists([["b", "c"], ["a", "b"]]).ids) == [*"abc"]
    with pytest.raises(InputError, match="'7' are not among"):
        Hypergraph.from_lists([[0, 7]], nodes=[0])
    with pytest.raises(InputError, match="shape"):
        Hypergraph.from_hyperedge_index(H)


@pytest.mark.parametrize("form", ["arrays", "pandas"])
def test_labels_and_features_in_memory_are_matched_to_the_nodes(form):
    generator, truth = np.random.default_rng(0), np.arange(90) % 3
    graph = Hypergraph.from_lists([3 * generator.choice(30, 4) + edge % 3 for edge in range(90)], range(90))
    x, y = np.eye(3)[truth] + generator.normal(size=(90, 3)), np.where(np.arange(90) < 60, truth, -1)
    if form == "pandas":
        x, y = pd.DataFrame(x).sample(frac=1, random_state=0), pd.Series(truth)[59::-1]
    model = NodeClassifier("hgnn", settings={"epochs": 40}).fit(graph, y, x)
    assert (model.predict()[60:] == truth[60:]).mean() > 0.9
    assert model.predict(graph, y, x).equals(model.predict())
    with pytest.raises(InputError, match="y has 3 rows for 90 nodes"):
        model.fit(graph, [0, 1, 2])


def test_every_documented_name_resolves_after_a_bare_import():
    documented = set(re.findall(r"hypercli((?:\.\w+)+)", (ROOT / "docs" / "python.md").read_text()))
    documented.discard(".models")  # the group of entry points
    assert len(documented) > 15
    for name in documented:
        assert reduce(getattr, name[1:].split("."), hypercli) is not None
        assert name.split(".")[1] in dir(hypercli)
    code = (
        "import hypercli, os, sys; print(hypercli.errors.HyperError.__name__, os.environ['OMP_WAIT_POLICY'])"
    )
    process = python(
        "-c", f"import os; del os.environ['OMP_WAIT_POLICY']; {code}; print('torch' in sys.modules)"
    )
    assert process.communicate()[0].split() == ["HyperError", "PASSIVE", "False"]


def test_a_fitted_classifier_can_be_pickled():
    groups, y = Hypergraph.from_lists([[node, node + 2] for node in range(38)]), [0, 1] * 18 + [None] * 4
    model = NodeClassifier("hgnn", settings={"epochs": 2}).fit(groups, y)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).predict_proba(), model.predict_proba())


def test_dicts_give_their_values_as_hyperedges_and_labels():
    groups = Hypergraph.from_lists({"first": ["ann", "bo"], "second": ["bo", "cy"]})
    assert groups.ids.tolist() == ["ann", "bo", "cy"]
    dataset = hypercli.dataset_of(groups, {"cy": "red", "ann": "blue"})
    assert (dataset.classes, dataset.labels.tolist()) == (("blue", "red"), [0, -1, 1])
    for hyperedges in (["ann,bo"], [1, 2]):
        with pytest.raises(InputError, match="no list of ids"):
            Hypergraph.from_lists(hyperedges)


def test_the_classes_minus_one_and_one_get_a_warning(caplog):
    hypercli.dataset_of(Hypergraph.from_lists([[0, 1, 2]]), [-1, 1, 1])
    assert "pass y > 0" in caplog.text


def test_a_loaded_classifier_fits_again_on_data_with_a_split_column():
    nodes = pd.DataFrame({"id": range(24), "label": [0, 1] * 12, "split": ["train", "val", "test"] * 8})
    source = Source(pd.DataFrame({"group": np.arange(24) % 4, "id": range(24)}), nodes)
    model = NodeClassifier("propagation").fit(source)
    assert NodeClassifier.load(model.save("saved")).fit(source).report_.config == model.report_.config


def test_the_page_of_a_run_on_data_in_memory_says_so():
    groups = Hypergraph.from_lists([[node, node + 2] for node in range(38)])
    run = NodeClassifier("propagation").fit(groups, [0, 1] * 20).save("saved")
    assert "Its data was in memory" in hypercli.write_report([run], "page.html").read_text(encoding="utf-8")


def test_an_error_says_what_its_options_are_in_python(shop):
    with pytest.raises(hypercli.errors.InputError) as raised:
        hypercli.load(hypercli.Source("orders.csv", nodes="products.csv"))
    assert "In Python, --label-column is Source(label_column=...)." in raised.value.__notes__


def test_every_option_that_the_library_names_has_a_spelling_in_python():
    files = [file for file in (ROOT / "hypercli").rglob("*.py") if file.parent.name != "cli"]
    named = {option for file in files for option in re.findall(r"--[a-z][a-z-]+", file.read_text("utf-8"))}
    only_in_commands = {"--no-build-isolation", "--quiet", "--remove"}
    assert named - only_in_commands <= hypercli.errors.IN_PYTHON.keys()
    for spelling in hypercli.errors.IN_PYTHON.values():
        if call := re.match(r"(Source|Hardware)\((\w+)=", spelling):
            assert call[2] in getattr(hypercli, call[1]).__dataclass_fields__


@pytest.mark.parametrize(
    ("mark", "later", "read"), [(",", "1.200", 1200), (",", "1,200", 1.2), (".", "1,200", 1200)]
)
def test_a_run_remembers_the_decimal_mark_of_its_target(shop, mark, later, read):
    products = pd.read_csv("products.csv", dtype=str).drop(columns="category")
    products.assign(price=products["price"].str.replace(".", mark)).to_csv("old.csv", index=False)
    products.assign(price=[later] + [""] * (len(products) - 1)).to_csv("new.csv", index=False)
    hypercli.train("propagation", hypercli.Source("orders.csv", "old.csv", label_column="price"), out="run")
    assert hypercli.predict("run", hypercli.Source("orders.csv", "new.csv")).labels["label"][0] == read
