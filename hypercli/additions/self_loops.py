"""A one-member hyperedge for every node, through which an isolated one keeps its own features."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hypercli.additions.base import Arrays, Transform
from hypercli.features.view import View
from hypercli.settings import Settings


class SelfLoops(Transform):
    class Config(Settings):
        self_loops: bool = Field(
            False, description="Whether every node gets a hyperedge that holds it alone."
        )

    tasks = None

    def apply(self, view: View, fitted: Arrays) -> View:
        loops = ((0, view.hypergraph.num_nodes), (0, 0))
        extras = {name: np.pad(per_membership, loops) for name, per_membership in view.extras.items()}
        graph, whole, muted = view.hypergraph.with_self_loops, view.whole, view.muted
        if muted is not None:
            (muted := muted.copy()).resize(graph.members.shape)
        return replace(
            view, hypergraph=graph, extras=extras, whole=whole and whole.with_self_loops, muted=muted
        )
