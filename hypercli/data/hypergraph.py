"""Nodes, and the groups that they form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from hypercli.data.arrays import Integers, Mask, Names, counts_of, hashes, joined_names, names
from hypercli.errors import InputError, quoted

SELF_LOOPS = "(self-loops)"  # their relation, where there are several
WEIGHT_RANGE = 1e4  # how far from the typical weight, either way, the models take a weight at its value


@dataclass(frozen=True, eq=False)
class Hypergraph:
    """The structure alone. A `Dataset` adds columns, targets and a protocol."""

    members: sparse.csr_array  # M × N booleans, as `membership` builds them
    node_ids: Names  # as text
    edge_ids: Names
    given_ids: Any = None  # an array of the node ids in the user's own type, where that is not text
    weights: NDArray[np.float32] | None = None  # [L], above 0, in the order of `members`; None is all 1
    relations: tuple[str, ...] = ()  # their names, where the hyperedges are of several kinds
    edge_relations: Integers | None = None  # [M]: an index into `relations`
    shelf: Path | None = field(default=None, init=False)  # of a stored one; a changed copy has none

    @classmethod
    def from_lists(cls, hyperedges: Iterable[Iterable[Any]], nodes: Iterable[Any] | None = None) -> Self:
        """From the ids of each hyperedge's members, as in `[["a", "b"], ["b", "c"]]`, or a dict of those.

        `nodes` gives the order of the nodes, and may name some that are in no hyperedge. Without it, the
        nodes are the members, sorted.
        """
        import pandas as pd

        given = list(hyperedges.values() if isinstance(hyperedges, Mapping) else hyperedges)
        if any(isinstance(members, str) or not isinstance(members, Iterable) for members in given):
            raise InputError("A hyperedge is no list of ids. Pass lists, as in [['a', 'b'], ['b', 'c']].")
        lists = [list(members) for members in given]
        listed = pd.Index([node for members in lists for node in members], tupleize_cols=False)
        if nodes is not None:
            ids = pd.Index(list(nodes), tupleize_cols=False)
        else:
            ids = pd.Index(pd.factorize(listed, sort=True)[1])
        if not ids.is_unique or ids.hasnans:
            raise InputError("`nodes` repeats an id or lacks one. Name each node once.")
        if ((position := ids.get_indexer(listed)) < 0).any():
            raise InputError(
                f"The members {quoted(listed[position < 0], 3)} are not among the nodes. Add them."
            )
        edges = np.repeat(np.arange(len(lists)), [len(members) for members in lists])
        members = membership(edges, position, (len(lists), len(ids)))
        return cls(members, names(ids), names(range(len(lists))), ids.array)

    @classmethod
    def from_incidence(cls, matrix: Any) -> Self:
        """From a sparse or dense matrix with a row per node and a column per hyperedge. Its values
        are the weights."""
        entries = sparse.coo_array(matrix)
        if entries.ndim != 2:
            raise InputError("An incidence matrix needs a row per node and a column per hyperedge.")
        stored = entries.data != 0
        weights = None if entries.dtype == bool else entries.data[stored]
        return cls.from_hyperedge_index(np.array(entries.coords)[:, stored], *entries.shape, weights=weights)

    @classmethod
    def from_hyperedge_index(
        cls,
        hyperedge_index: Any,
        num_nodes: int | None = None,
        num_edges: int | None = None,
        *,
        weights: Any = None,
    ) -> Self:
        """From PyTorch Geometric's tensor or array of shape [2, L], with the nodes above the hyperedges.

        `weights`, [L], are above 0. Those of a repeated membership add up.
        """
        index = _on_host(hyperedge_index)
        if index.ndim != 2 or len(index) != 2 or index.dtype.kind not in "iu" or (index < 0).any():
            raise InputError(
                "hyperedge_index must be integers from 0, of shape [2, L]: nodes, then hyperedges."
            )
        least = index.astype(np.int64).max(1, initial=-1) + 1
        nodes, edges = (
            int(least[row]) if count is None else count for row, count in enumerate((num_nodes, num_edges))
        )
        if (least > (nodes, edges)).any():
            raise InputError(
                f"hyperedge_index names more than {nodes:,} nodes or {edges:,} hyperedges. Raise the count."
            )
        members = membership(index[1], index[0], (edges, nodes))
        summed = None if weights is None else _summed(_on_host(weights), index, (edges, nodes))
        return cls(members, names(range(nodes)), names(range(edges)), np.arange(nodes), summed)

    @property
    def num_nodes(self) -> int:
        return self.members.shape[1]

    @property
    def num_edges(self) -> int:
        return self.members.shape[0]

    @property
    def num_incidences(self) -> int:
        return self.members.nnz

    @property
    def ids(self) -> Any:
        """The node ids in the type in which they were given."""
        return self.node_ids if self.given_ids is None else self.given_ids

    @cached_property
    def degree(self) -> Integers:
        return counts_of(self.members.indices, self.num_nodes)

    @cached_property
    def by_node(self) -> sparse.csr_array:
        """N × M: the transpose of `members`, with sorted rows."""
        return self.members.T.tocsr()

    @cached_property
    def node_hashes(self) -> NDArray[np.uint64]:
        """They stand for the ids in saved arrays, and deal the nodes alike in any order of the rows."""
        return hashes(self.node_ids)

    @property
    def sizes(self) -> Integers:
        return np.diff(self.members.indptr)

    def weighted_members(self) -> sparse.csr_array:
        """`members` with the weights in place of ones, in float32."""
        values = np.ones(self.num_incidences, np.float32) if self.weights is None else self.weights
        return sparse.csr_array((values, self.members.indices, self.members.indptr), self.members.shape)

    @cached_property
    def typical_weight(self) -> float | None:
        """The median. None where all weights are equal, which says no more than having none."""
        if self.weights is None or (self.weights == self.weights[:1]).all():
            return None
        return float(np.median(self.weights.astype(float)))

    def in_units_of(self, typical: float | None) -> Hypergraph:
        """With weights as multiples of a typical one, bounded so that no sum overflows. None drops them."""
        if typical is None:
            return self if self.weights is None else replace(self, weights=None)
        weights = self.weighted_members().data.astype(float) / typical
        return replace(self, weights=weights.clip(1 / WEIGHT_RANGE, WEIGHT_RANGE).astype(np.float32))

    @cached_property
    def with_self_loops(self) -> Hypergraph:
        """A one-member hyperedge for every node follows the others, with weight 1 and its own relation."""
        members = sparse.vstack([self.members, sparse.eye_array(self.num_nodes, dtype=bool)], format="csr")
        looped = replace(self, members=members, edge_ids=joined_names(self.edge_ids, self.node_ids))
        if self.weights is not None:
            looped = replace(looped, weights=np.pad(self.weights, (0, self.num_nodes), constant_values=1))
        if self.edge_relations is None:
            return looped
        relations = np.pad(self.edge_relations, (0, self.num_nodes), constant_values=len(self.relations))
        return replace(looped, relations=(*self.relations, SELF_LOOPS), edge_relations=relations)

    def isolated(self, nodes: Mask) -> Hypergraph:
        """These nodes alone, in no hyperedge."""
        ids = self.node_ids[nodes]
        return Hypergraph(
            membership([], [], (0, len(ids))),
            ids,
            self.edge_ids[:0],
            weights=None if self.weights is None else self.weights[:0],
            relations=self.relations,
            edge_relations=None if self.edge_relations is None else self.edge_relations[:0],
        )


def _on_host(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _summed(weights: np.ndarray, index: np.ndarray, shape: tuple[int, int]) -> NDArray[np.float32] | None:
    """In the order of `membership`, or None if all are 1."""
    if weights.shape == index.shape[1:] and weights.dtype.kind in "biuf" and (weights > 0).all():
        sums = sparse.coo_array((weights.astype(float), (index[1], index[0])), shape).tocsr().data
        if ((np.finfo(np.float32).tiny <= sums) & (sums <= np.finfo(np.float32).max)).all():
            return None if (sums == 1).all() else sums.astype(np.float32)
    raise InputError(
        f"The weights must be {index.shape[1]:,} numbers above 0 that fit float32, one per membership. "
        "For an incidence matrix without weights, pass `matrix != 0`."
    )


def membership(edges: ArrayLike, nodes: ArrayLike, shape: tuple[int, int]) -> sparse.csr_array:
    """The M × N matrix with these (hyperedge, node) pairs, sorted. A repeated pair counts once."""
    edges, nodes = np.asarray(edges, np.int32), np.asarray(nodes, np.int32)
    return sparse.coo_array((np.ones(len(edges), bool), (edges, nodes)), shape).tocsr()


def membership_of_lists(hyperedges: Iterable[Iterable[int]], num_nodes: int) -> sparse.csr_array:
    lists = [list(members) for members in hyperedges]
    edges = np.repeat(np.arange(len(lists)), [len(members) for members in lists])
    return membership(edges, [node for members in lists for node in members], (len(lists), num_nodes))
