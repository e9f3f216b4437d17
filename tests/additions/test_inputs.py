"""The inputs that the additions make, each against its definition."""

from itertools import permutations

import numpy as np
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfTransformer

from hypercli.additions.memberships import MembershipFeatures
from hypercli.additions.neighbours import NeighbourFeatures
from hypercli.additions.robust_numbers import RobustNumbers
from hypercli.additions.tfidf import TfIdf
from hypercli.data.arrays import one_hot
from hypercli.features import context
from hypercli.features.context import Exposure, label_context
from hypercli.features.matrix import FeatureMatrix
from hypercli.features.view import View
from tests.support import dataset

HYPEREDGES = [[0, 1, 2], [2, 3], [3, 4, 5, 0], [5], [1, 4]]


def applied(kind, view, other=None, **settings):
    transform = kind(kind.Config(**settings), 2)
    fitted = transform.fit(view)
    return kind(transform.config, 2).apply(other or view, fitted)


def view_of(x=None, hyperedges=HYPEREDGES, words=None):
    x = np.zeros((7, 0)) if x is None else x
    data = dataset(hyperedges, [0, 1] * (len(x) // 2) + [0] * (len(x) % 2))
    words = sparse.csr_array((len(x), 0) if words is None else words, dtype=np.float32)
    return View(data.hypergraph, FeatureMatrix(words, x.astype(np.float32)), data.targets)


def test_robust_numbers_are_normal_scores():
    x = np.random.default_rng(0).lognormal(sigma=3, size=(2000, 1))
    scores = applied(RobustNumbers, view_of(x)).features.dense[:, 0]
    assert np.abs(scores - stats.norm.ppf((stats.rankdata(x) - 0.5) / 2000)).mean() < 0.02


def test_tfidf_is_scikit_learns():
    words = np.random.default_rng(0).random((7, 5)) < 0.4
    ours = applied(TfIdf, view_of(words=words)).features.sparse.toarray()
    np.testing.assert_allclose(ours, TfidfTransformer().fit_transform(words * 1.0).toarray(), rtol=1e-5)


def test_neighbour_features_leave_the_node_itself_out():
    x = np.random.default_rng(0).normal(size=(7, 1))
    groups = [
        [x[list(set(edge) - {v})].mean() for edge in HYPEREDGES if v in edge and len(edge) > 1]
        for v in range(7)
    ]
    wanted = stats.zscore([np.mean(means or 0) for means in groups])
    np.testing.assert_allclose(applied(NeighbourFeatures, view_of(x)).features.dense[:, 1], wanted, atol=1e-5)


def test_further_hops_count_each_neighbour_alike_but_a_giant_group_only_so_often(monkeypatch):
    monkeypatch.setattr("hypercli.additions.neighbours.MOST_NEIGHBOURS", 2)
    x, walk = np.random.default_rng(0).normal(size=(7, 2)), np.zeros((7, 7))
    for edge in HYPEREDGES:
        for v, other in permutations(edge, 2):
            walk[v, other] += 2 / 3 if len(edge) == 4 else 1
    walk /= walk.sum(1, keepdims=True).clip(1)
    found = applied(NeighbourFeatures, view_of(x), neighbour_hops=2).features.dense
    np.testing.assert_array_equal(found[:, :4], applied(NeighbourFeatures, view_of(x)).features.dense)
    np.testing.assert_allclose(found[:, 4:], stats.zscore(np.hstack([walk @ x, walk @ walk @ x])), atol=1e-5)


def test_a_group_is_found_again_after_it_moved_or_grew_but_not_by_its_number_alone():
    def memberships(hyperedges):
        other = view_of(np.zeros((8, 0)), hyperedges)
        return applied(
            MembershipFeatures, view_of(), other, membership_features=True
        ).features.sparse.toarray()

    H = np.array([[v in edge for edge in HYPEREDGES if len(edge) > 1] for v in range(7)])
    np.testing.assert_allclose(
        memberships(HYPEREDGES)[:7], TfidfTransformer().fit_transform(H * 1.0).toarray(), rtol=1e-5
    )
    assert np.array_equal(memberships([[*edge, 7] for edge in HYPEREDGES[::-1]])[:7] > 0, H)
    assert (memberships([[0, 1, 2, 6], [4, 6]]) > 0).sum(0).tolist() == [4, 0, 0, 0]


def test_the_context_holds_the_shares_of_the_other_parts_labels():
    random = np.random.default_rng(0)
    labels = random.integers(-1, 3, 120)
    graph = dataset([random.choice(120, 6, replace=False) for _ in range(150)], labels).hypergraph
    exposure, H = Exposure.of(graph, one_hot(labels, 3)), graph.members.toarray().T * 1.0
    found = label_context(View(graph, None, None), one_hot(labels, 3), exposure)
    for node in (0, 1, 2):
        shown = (
            np.eye(4)[labels][:, :3]
            * (graph.node_hashes % context.PARTS != graph.node_hashes[node] % context.PARTS)[:, None]
        )
        shown *= exposure.density * H.sum() / (H.sum(1) @ shown)
        counts = H[node] @ H.T @ shown
        np.testing.assert_allclose(
            found[node, :3] ** 2, (counts + 0.5 * exposure.prior) / (counts.sum() + 0.5), rtol=1e-4
        )
        changed = labels.copy()
        changed[node] = (labels[node] + 1) % 3
        again = label_context(View(graph, None, None), one_hot(changed, 3), exposure)
        assert np.array_equal(again[node], found[node]) and not np.array_equal(again, found)
