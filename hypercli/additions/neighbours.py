"""The mean of a node's neighbours' columns."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hypercli.additions.base import Arrays, Transform, scale_of, standardised
from hypercli.data.arrays import Integers
from hypercli.features.matrix import commonest_columns
from hypercli.features.view import View
from hypercli.ops.host import summed
from hypercli.settings import Settings

MOST_COLUMNS = 32  # of the dense ones, and of the commonest sparse ones


class NeighbourFeatures(Transform):
    class Config(Settings):
        neighbour_features: bool = Field(
            False, description="Whether a node gets the mean of its neighbours' features as input."
        )

    adds, uses_hypergraph = "neighbours' columns", True

    def fit(self, view: View) -> Arrays:
        common = commonest_columns(view.features.sparse, MOST_COLUMNS)
        return {"common": common} | scale_of(self.kept(view, self._means(view, common)))

    def apply(self, view: View, fitted: Arrays) -> View:
        means = standardised(self.again(view, lambda: self._means(view, fitted["common"])), fitted)
        means *= not view.groups_unknown
        return replace(view, features=view.features.beside(means))

    def _means(self, view: View, common: Integers) -> np.ndarray:
        """Over the other members of each hyperedge, and then over the node's hyperedges."""
        graph, x = view.groups, view.features
        own = np.hstack([x.dense[:, :MOST_COLUMNS], x.sparse[:, common].toarray()])
        H, has_others = view.hypergraph.by_node, graph.sizes > 1
        share = (has_others / np.maximum(graph.sizes - 1, 1)).astype(np.float32)[:, None]
        totals = summed(graph.members, own)
        totals *= share
        means, (own_share, groups) = summed(H, totals), summed(H, np.column_stack([share, has_others])).T
        own *= own_share[:, None]
        means -= own
        means /= np.maximum(groups, 1)[:, None]
        return means
