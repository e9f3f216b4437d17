"""The mean of a node's neighbours' columns."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hypercli.additions.base import Arrays, Transform, scale_of, standardised
from hypercli.data.arrays import Integers, pieces
from hypercli.features.matrix import commonest_columns
from hypercli.features.view import View
from hypercli.ops.host import summed
from hypercli.settings import Settings

MOST_COLUMNS = 32  # of the dense ones, and of the commonest sparse ones
MOST_NEIGHBOURS = 50  # that one hyperedge counts for, so that a giant one does not drown the others


class NeighbourFeatures(Transform):
    class Config(Settings):
        neighbour_features: bool = Field(
            False, description="Whether a node gets the mean of its neighbours' features as input."
        )
        neighbour_hops: int = Field(
            0,
            ge=0,
            le=8,
            description="For how many hops `neighbour_features` adds a further mean, in which a group counts "
            "by its size.",
        )

    adds, uses_hypergraph, same_for_all_seeds = "neighbours' columns", True, True

    @classmethod
    def changed_settings(cls, config: Settings) -> list[str]:
        return [key for key in super().changed_settings(config) if key == "neighbour_features"]

    def fit(self, view: View) -> Arrays:
        common = commonest_columns(view.features.sparse, MOST_COLUMNS)
        widened = self.kept(view, self._widened(view, common))
        return {"common": common} | scale_of(widened[:, view.features.dense.shape[1] :])

    def apply(self, view: View, fitted: Arrays) -> View:
        widened = self.again(view, lambda: self._widened(view, fitted["common"]))
        means = widened[:, view.features.dense.shape[1] :]
        for rows in pieces(len(means)):
            means[rows] = 0 if view.groups_unknown else standardised(means[rows], fitted)
        return replace(view, features=view.features._replace(dense=widened))

    def _widened(self, view: View, common: Integers) -> np.ndarray:
        """The dense columns, and after them each set of means."""
        x, hops = view.features, self.config.neighbour_hops
        own = x.dense[:, :MOST_COLUMNS]
        if len(common):
            own = np.hstack([own, x.sparse[:, common].toarray()])
        widened = np.empty((len(own), x.dense.shape[1] + (1 + hops) * own.shape[1]), np.float32)
        dense, means = np.hsplit(widened, [x.dense.shape[1]])
        by_group, *by_neighbour = np.hsplit(means, 1 + hops)
        dense[:], by_group[:] = x.dense, _neighbour_means(view, own, 1)
        for block in by_neighbour:
            block[:] = own = _neighbour_means(view, own, MOST_NEIGHBOURS)
        return widened


def _neighbour_means(view: View, x: np.ndarray, most: int) -> np.ndarray:
    """Over the other members of each hyperedge, and then over the node's hyperedges. There each counts as
    often as it has other members, but at most `most` times."""
    graph, H = view.groups, view.hypergraph.by_node
    others = np.maximum(graph.sizes - 1, 0)
    weight = np.minimum(others, most).astype(np.float32)
    share = (weight / np.maximum(others, 1)).astype(np.float32)
    totals = summed(graph.members, x)
    totals *= share[:, None]
    means, of_node = summed(H, totals), summed(H, np.column_stack([share, weight]))
    for rows in pieces(len(means)):
        means[rows] -= x[rows] * of_node[rows, :1]
    means /= np.maximum(of_node[:, 1:], 1)
    return means
