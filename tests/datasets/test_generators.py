import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from hypercli import load
from hypercli.errors import InputError


@pytest.mark.parametrize("level", [1, 7])
def test_csbm_has_its_heterophily_and_degree_gives_no_class_away(level):
    graph = load(f"csbm:heterophily={level}")
    counts, degree = graph.class_counts().toarray(), graph.hypergraph.members.sum(0)
    assert (graph.hypergraph.members.shape, np.bincount(graph.labels).tolist()) == (
        (1000, 5000),
        [2500, 2500],
    )
    assert {tuple(sorted(row)) for row in counts} == {(level, 15 - level)}
    assert abs(np.corrcoef(degree, graph.labels)[0, 1]) < 0.08


@pytest.mark.parametrize(
    ("shape", "distance", "hyperedges"),
    [("single", 1, 1), ("path", 7, 7), ("ring", 7, 14), ("dumbbell", 7, 10)],
)
def test_only_the_source_shows_the_label_and_it_lies_at_the_distance(shape, distance, hyperedges):
    graph = load(f"transfer:shape={shape},distance=7,size=3,copies=10")
    hops = shortest_path(
        (graph.hypergraph.members.T @ graph.hypergraph.members).astype(float), unweighted=True
    )
    targets, sources = np.flatnonzero(graph.labels >= 0), np.flatnonzero(graph.features.max(1) > 0.5)
    assert graph.hypergraph.num_edges == 10 * hyperedges
    assert hops[np.ix_(targets, sources)].tolist() == np.where(np.eye(10), distance, np.inf).tolist()
    assert graph.features[sources].argmax(1).tolist() == graph.labels[targets].tolist()
    assert graph.labels[targets].mean() == 0.5


@pytest.mark.parametrize("scored", ["ends", "all"])
def test_source_and_target_swap_their_values_and_the_others_keep_theirs(scored):
    data = load(f"swap:shape=ring,distance=3,copies=10,scored={scored}")
    values, wanted, members = data.features[:, 0], data.targets.values, data.hypergraph.members
    sources, targets, others = values == 1, values == 0, (values > 0) & (values < 1)
    hops = shortest_path((members.T @ members).astype(float), unweighted=True)
    assert hops[np.ix_(sources, targets)].tolist() == np.where(np.eye(10), 3, np.inf).tolist()
    assert (wanted[sources].tolist(), wanted[targets].tolist()) == ([0] * 10, [1] * 10)
    np.testing.assert_array_equal(wanted[others], values[others] if scored == "all" else np.nan)


def test_transfer_needs_depth(hyper):
    def accuracy(model, layers):
        line = (
            f"train {model} --data transfer:shape=path,distance=4,size=2 --epochs 100 --backend torch --json"
        )
        return hyper(f"{line} --set layers={layers} --set hidden=16").json["test_accuracy"]["mean"]

    assert max(accuracy("mlp", 2), accuracy("healhgnn", 2), accuracy("hgnn", 3)) < 68
    assert accuracy("hgnn", 4) > 90


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("csbm:level=3", "its parameters are 'heterophily'"),
        ("csbm:heterophily=8", "at most half of size"),
        ("csbm:nodes=-1", "whole number"),
        ("csbm:nodes=999999999", "the limit is"),
        ("transfer:shape=star", "shape must be one of"),
        ("transfer:shape=dumbbell,distance=5", "too short"),
        ("swap:scored=none", "scored must be"),
        ("synthetic:seed=1", "parameters are none"),
    ],
)
def test_bad_parameters(name, message):
    with pytest.raises(InputError, match=message):
        load(name)
