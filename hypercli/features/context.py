"""What the known labels around a node say of its class.

All nodes, labelled or not, are dealt into parts, and each part's context is computed with that part's labels
hidden. So no node sees its own label, and a labelled node's context is like that of any other.

A label is a row of shares that sum to 1, and an unknown one is empty. So a node may have several classes.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hypercli.data.arrays import Integers, Mask
from hypercli.data.hypergraph import Hypergraph
from hypercli.features.view import PIECE_ROWS, View

PARTS = 12
WALK_LENGTHS = (2, 3, 6)
MAX_RELATIONS = 6  # that get a context of their own


class Exposure(NamedTuple):
    """How many labels training had. Others are weighted to match, so that the context keeps its scale."""

    prior: np.ndarray  # [classes]
    density: np.ndarray  # [classes]: the share of all memberships whose node has a label of that class

    @classmethod
    def of(cls, graph: Hypergraph, labels: sparse.csr_array) -> "Exposure":
        counts = graph.degree @ labels
        return cls((counts + 0.5) / (counts + 0.5).sum(), counts / max(graph.num_incidences, 1))


class _Routes(NamedTuple):
    """Labels go into the groups by `members`, and come to a node by its row of `H`."""

    members: sparse.csr_array  # groups × N
    H: sparse.csr_array  # N × groups
    origin: Integers  # each group's hyperedge

    @classmethod
    def of(cls, view: View) -> "_Routes":
        """A muted membership leads to an empty copy of its group, which looks like one without a label."""
        members, origin = _strengths(view.groups), np.arange(view.groups.num_edges)
        reading = members if view.whole is None else _strengths(view.hypergraph)
        if view.muted is not None:
            copied, unmuted = np.flatnonzero(np.diff(view.muted.indptr)), view.unmuted(reading)
            reading = sparse.vstack([unmuted, (reading - unmuted)[copied]], format="csr")
            members = sparse.vstack([members, 0 * members[copied]], format="csr")
            origin = np.concatenate([origin, copied])
        return cls(members, reading.T.tocsr(), origin)


def label_context(
    view: View, labels: sparse.csr_array, exposure: Exposure, values: np.ndarray | None = None
) -> NDArray[np.float32]:
    """[N, width]. In huge groups, the class shares of the shown labels would otherwise drown the rest.

    Where the classes stand for `values` of a number, each set of shares is followed by its mean.
    """
    graph, prior = view.groups, exposure.prior.astype(np.float32)
    members, H, origin = _Routes.of(view)
    totals = members.sum(1)[origin][:, None]
    sizes, degree, context = np.maximum(totals, 1), np.maximum(members.sum(0), 1e-3)[:, None], None
    for nodes, weighted in _hidden_in_turn(view, labels, exposure):
        shown = weighted.toarray()
        counts, rows = members @ shown, H[nodes]
        columns = [*_shares(rows, counts, sizes, prior), *_group_cues(rows, counts, prior)]
        for relation in range(min(len(graph.relations), MAX_RELATIONS)):
            of_relation = sparse.csr_array(
                rows.multiply(np.asarray(graph.edge_relations)[origin] == relation)
            )
            columns += islice(_shares(of_relation, counts, sizes, prior), 1, 2)
        columns += _unpopular_shares(rows, members, shown, degree, sizes, prior)
        columns += _second_round(nodes, rows, members, H, shown, counts, degree, sizes, prior)
        faint = np.float32(0.05 * exposure.density.sum() + 1e-9)
        columns += (_smoothed(walk, faint, prior) for walk in _walks(rows, members, H, counts, totals))
        block = _joined(columns, values)
        if context is None:
            context = np.empty((graph.num_nodes, block.shape[1]), np.float32)
        context[nodes] = block
    assert context is not None
    return context


def near_context(
    view: View, labels: sparse.csr_array, exposure: Exposure, values: np.ndarray | None, wanted: Mask
) -> NDArray[np.float32]:
    """Only the shares in a node's own groups, for large data: the work is one pass over the labelled nodes'
    memberships per part, and one over those of the `wanted` nodes. The others' rows are 0."""
    graph, prior, context = view.groups, exposure.prior.astype(np.float32), None
    labelled = np.flatnonzero(np.diff(labels.indptr))
    if view.whole is None and graph.weights is None:
        into, H, sizes, relations = graph.by_node[labelled], graph.by_node, graph.sizes, graph.edge_relations
    else:
        members, H, origin = _Routes.of(view)
        into, sizes = members[:, labelled].T, members.sum(1)[origin]
        relations = None if graph.edge_relations is None else graph.edge_relations[origin]
    inverse, into = 1 / np.maximum(sizes, 1, dtype=np.float32), sparse.csr_array(into.T, dtype=np.float32)
    counts = np.zeros((H.shape[1], len(prior)), np.float32)

    def shares(rows: sparse.csr_array, weight: Any) -> tuple[np.ndarray, np.ndarray]:
        weighted = sparse.csr_array((rows.data * weight, rows.indices, rows.indptr), rows.shape)
        usual = weighted.sum(1) / np.maximum(rows.sum(1), 1e-9)
        return _smoothed(totals := weighted @ counts, 0.5 * usual[:, None] + np.float32(1e-12), prior), totals

    has_labels, few_are_wanted = np.flatnonzero(np.diff(into.indptr)), wanted.mean() < 0.25
    into = into[has_labels]
    for part, shown in _hidden_in_turn(view, labels, exposure):
        part, groups, of_groups = part[wanted[part]], has_labels, into
        if few_are_wanted:  # the other groups' counts go stale, but are not read
            is_read = np.zeros(len(counts), bool)
            is_read[H[part].indices] = True
            read = np.flatnonzero(is_read[has_labels])
            groups, of_groups = has_labels[read], into[read]
        counts[groups] = of_groups @ shown[labelled].toarray()
        for nodes in np.array_split(part, len(part) // PIECE_ROWS + 1):
            rows = H[nodes].astype(np.float32)
            (plain, totals), weight = shares(rows, np.float32(1)), inverse[rows.indices]
            columns = [plain, shares(rows, weight)[0], np.log1p(totals.sum(1, keepdims=True))]
            for relation in range(min(len(graph.relations), MAX_RELATIONS)):
                is_in = np.asarray(relations)[rows.indices] == relation
                of_relation = sparse.csr_array((rows.data * is_in, rows.indices, rows.indptr), rows.shape)
                columns.append(shares(of_relation, weight)[0])
            block = _joined(columns, values)
            if context is None:
                context = np.zeros((graph.num_nodes, block.shape[1]), np.float32)
            context[nodes] = block
    assert context is not None
    return context


def _joined(columns: list[np.ndarray], values: np.ndarray | None) -> NDArray[np.float32]:
    if values is not None:
        shares = [np.square(block) for block in columns if block.shape[1] == len(values)]
        columns += [block @ values[:, None] / (block.sum(1, keepdims=True) + 1e-9) for block in shares]
    return np.hstack(columns, dtype=np.float32)


def _hidden_in_turn(
    view: View, labels: sparse.csr_array, exposure: Exposure
) -> Iterator[tuple[Integers, sparse.csr_array]]:
    """Each part's nodes, and the other parts' labels as weighted rows."""
    graph, part = view.groups, (view.unit_hashes % PARTS).astype(np.int8)
    node = np.repeat(np.arange(len(part)), np.diff(labels.indptr))
    own_part, degree = part[node], graph.degree[node]
    for index in range(PARTS):
        shown = labels.data * (own_part != index)
        counts = np.bincount(labels.indices, degree * shown, labels.shape[1])
        weights = np.minimum(exposure.density * graph.num_incidences / np.maximum(counts, 1e-9), 1.5)
        shown = shown.astype(np.float32) * weights.astype(np.float32)[labels.indices]
        yield (
            np.flatnonzero(part == index),
            sparse.csr_array((shown, labels.indices, labels.indptr), labels.shape),
        )


def _walks(
    rows: sparse.csr_array, members: sparse.csr_array, H: sparse.csr_array, counts: np.ndarray,
    sizes: np.ndarray,
) -> Iterator[np.ndarray]:  # fmt: skip
    """The mean label at the end of a random walk node → hyperedge → node, for each of WALK_LENGTHS."""
    sizes, degree, own = (np.maximum(sums.reshape(-1, 1), 1e-9) for sums in (sizes, H.sum(1), rows.sum(1)))
    in_groups = counts / sizes
    for length in range(2, max(WALK_LENGTHS) + 1):
        in_groups = members @ (H @ in_groups / degree) / sizes
        if length in WALK_LENGTHS:
            yield rows @ in_groups / own


def _strengths(graph: Hypergraph) -> sparse.csr_array:
    """A weight counts by its logarithm, and the typical one as 1."""
    members = graph.weighted_members()
    return members if graph.weights is None else members.log1p() / np.float32(math.log(2))


def _smoothed(counts: np.ndarray, pseudo_count: Any, prior: np.ndarray) -> np.ndarray:
    """The root of each class's share, which evens out the variance of small and large shares."""
    return np.sqrt((counts + pseudo_count * prior) / (counts.sum(1, keepdims=True) + pseudo_count))


def _shares(
    rows: sparse.csr_array, counts: np.ndarray, sizes: np.ndarray, prior: np.ndarray
) -> Iterator[np.ndarray]:
    """Over a node's groups, each weighted by 1, by 1/size and by 1/size²."""
    for power in range(3):
        weight = sizes**-power
        yield _smoothed(rows @ (counts * weight), _mean_weight(rows, 0.5 * weight), prior)


def _unpopular_shares(
    rows: sparse.csr_array,
    members: sparse.csr_array,
    shown: np.ndarray,
    degree: np.ndarray,
    sizes: np.ndarray,
    prior: np.ndarray,
) -> Iterator[np.ndarray]:
    """With each label divided by its node's degree: a node that is everywhere says little of any place."""
    yield _smoothed(rows @ (members @ (shown / degree) / sizes), _mean_weight(rows, 0.02 / sizes), prior)


def _second_round(
    nodes: Integers, rows: sparse.csr_array, members: sparse.csr_array, H: sparse.csr_array,
    shown: np.ndarray, counts: np.ndarray, degree: np.ndarray, sizes: np.ndarray, prior: np.ndarray,
) -> Iterator[np.ndarray]:  # fmt: skip
    """The shares again, with a guess from their own groups for the unlabelled nodes outside this part."""
    guess = _smoothed(H @ (counts / sizes), _mean_weight(H, 0.5 / sizes), prior) ** 4 / np.sqrt(prior)
    guess /= guess.sum(1, keepdims=True)
    guess[nodes] = 0
    labels = np.where(shown.any(1, keepdims=True), shown, guess)
    yield _smoothed(rows @ (members @ labels / sizes), _mean_weight(rows, 0.5 / sizes), prior)
    close = rows @ (members @ (labels / np.sqrt(degree)) / sizes**2)
    yield _smoothed(close, _mean_weight(rows, 0.1 / sizes**2), prior)


def _mean_weight(rows: sparse.csr_array, weight: np.ndarray) -> np.ndarray:
    return rows @ weight / np.maximum(rows.sum(1), 1e-9)[:, None] + np.float32(1e-12)


def _group_cues(rows: sparse.csr_array, counts: np.ndarray, prior: np.ndarray) -> Iterator[np.ndarray]:
    """Each group's own class shares: as independent evidence, weighted by purity, and at their largest."""
    labelled = counts.sum(1, keepdims=True)
    shares = (counts + 2 * prior) / (labelled + 2)
    evidence = np.log(shares / prior)
    yield rows @ evidence / np.sqrt(np.maximum(rows.sum(1), 1))[:, None]
    purity = (shares * evidence).sum(1, keepdims=True).clip(0)
    yield _smoothed(rows @ (shares * purity), 1e-3, prior)
    largest, has_group = np.tile(prior, (rows.shape[0], 1)), np.diff(rows.indptr) > 0
    if rows.nnz:
        largest[has_group] = np.maximum.reduceat(shares[rows.indices], rows.indptr[:-1][has_group])
    yield np.sqrt(largest)
    yield np.log1p(rows @ labelled)
