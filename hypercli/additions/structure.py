"""Columns that describe the hypergraph around each node."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from hypercli.additions.base import Arrays, Transform, scale_of
from hypercli.data.hypergraph import Hypergraph
from hypercli.features.view import View
from hypercli.ops.host import summed
from hypercli.settings import Settings


class StructureFeatures(Transform):
    class Config(Settings):
        structure_features: bool = Field(
            False,
            description="Whether a node gets its degree, and the sizes and degrees around it, as input.",
        )

    adds, uses_hypergraph, same_for_all_seeds = "structure", True, True

    def fit(self, view: View) -> Arrays:
        return scale_of(self.kept(view, structure_columns(view.hypergraph)))

    def apply(self, view: View, fitted: Arrays) -> View:
        columns = self.again(view, lambda: structure_columns(view.hypergraph))
        columns -= fitted["mean"]
        columns /= fitted["deviation"]
        columns *= not view.groups_unknown  # like any missing number, an unknown structure gets the mean
        return replace(view, features=view.features.beside(columns))


def structure_columns(graph: Hypergraph) -> NDArray[np.float64]:
    """Per node: isolated, log degree, mean log size of its hyperedges, mean log degree of their members.

    Then, where the hypergraph has them, the log of its weighted degree and of its degree in each relation.
    """
    degree = graph.degree
    per_edge = np.column_stack([np.log1p(graph.sizes), _means(graph.members, np.log1p(degree)[:, None])])
    columns = [degree == 0, np.log1p(degree), _means(graph.by_node, per_edge)]
    if graph.weights is not None:
        columns.append(np.log1p(graph.weighted_members().sum(0)))
    if graph.edge_relations is not None:
        columns.append(
            np.log1p(
                summed(graph.by_node, np.eye(len(graph.relations), dtype=np.float32)[graph.edge_relations])
            )
        )
    return np.column_stack(columns)


def _means(pattern: sparse.csr_array, x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Over each row's entries, or 0. Sums are quick in float32 alone, and precise there around the mean."""
    counts, centre = np.diff(pattern.indptr)[:, None], x.sum(0) / max(len(x), 1)
    return summed(pattern, (x - centre).astype(np.float32)) / np.maximum(counts, 1) + centre * (counts > 0)
