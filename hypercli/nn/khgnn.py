"""KHGNN: Xie et al., "K-hop Hypergraph Neural Network: A Comprehensive Aggregation Approach" (AAAI 2025).

Built from a description: the shortest paths between nodes, and between hyperedges, are encoded by repeated
halving, and their codes guide the messages from afar. The equations and the bound on the paths are ours.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, only, plus
from hypercli.nn.paths import Paths, shortest_paths
from hypercli.ops import Dropout, Incidence, affine, relu, row_mean, spmm


class KHGNNConfig(LayeredSettings):
    distance: int = Field(
        2, ge=2, le=4, description="The most hyperedges that a message crosses in one layer (K)."
    )
    paths: int = Field(4, ge=1, le=32, description="The most paths that are kept for each start and length.")
    latent: int = Field(16, ge=1, le=2**10, description="The width of a path's code.")


class PathGates(nn.Module):
    """A number between 0 and 1 for each path and layer, from the embeddings u along the path.

    code(a, via, b) = ReLU(Linear(ReLU(u_a + u_via) + ReLU(u_b + u_via)))      one hop
    code(path) = ReLU(Linear(code(first half) + code(second half)));  gate = sigmoid(Linear(code))
    """

    def __init__(self, config: KHGNNConfig):
        super().__init__()
        self.embedding = nn.Linear(config.hidden, config.latent)
        self.merge = nn.Linear(config.latent, config.latent)
        self.gates = nn.Linear(config.latent, config.layers)

    def code(self, stops: list[Tensor]) -> Tensor:
        if len(stops) == 3:
            a, via, b = stops
            return relu(affine(self.merge, (a + via).relu() + (b + via).relu()))
        middle = len(stops) // 4 * 2
        return relu(affine(self.merge, self.code(stops[: middle + 1]) + self.code(stops[middle:])))

    def forward(self, paths: Paths, ends: Tensor, between: Tensor) -> Tensor:
        """The sum of the gates of each pair's paths, over the number of its start's: [pairs, layers]."""
        sides = self.embedding(ends), self.embedding(between)
        code = self.code([row_mean(stop, sides[place % 2]) for place, stop in enumerate(paths.stops)])
        gates = self.gates(code).sigmoid().to(self.gates.bias.dtype)
        return row_mean(paths.slots, gates) * paths.slots.degree[:, None] / paths.filled[paths.pairs.rows]


class KHGNN(Model):
    """Each layer updates the hyperedges and then the nodes. For a node v, and likewise for a hyperedge:

    near = the mean of v's hyperedges;  far = Σ_{k=2…K} the mean of gate · z_end over v's paths of k hops
    z_v' = Dropout(ReLU(Linear([z_v ‖ near + far])))
    """

    Config = KHGNNConfig
    has_edge_states = True

    @classmethod
    def hops(cls, config: KHGNNConfig) -> int:
        return 2 * config.distance * config.layers + 2

    def __init__(self, num_features: int, num_classes: int, config: KHGNNConfig):
        super().__init__(num_features, num_classes, config)
        self.config, hidden = config, config.hidden
        self.input = InputLinear(num_features, hidden)
        self.path_gates = PathGates(config)
        self.steps = nn.ModuleList(nn.Linear(2 * hidden, hidden) for _ in range(2 * config.layers))
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(hidden, num_classes)

    def distant(self, P: Incidence, ends: Tensor, between: Tensor) -> list[tuple[Incidence, Tensor]]:
        found = P.pattern.derived(shortest_paths, self.config.distance, self.config.paths)
        return [(paths.pairs, self.path_gates(paths, ends, between)) for paths in found]

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        other = relu(self.input.affine(x), self.dropout)
        own = plus(row_mean(H.T, other), edge_embedding)
        sides = (H.T, self.distant(H.T, own, other)), (H, self.distant(H, other, own))
        for number, step in enumerate(self.steps):
            layer, (P, distant) = number // 2, sides[number % 2]
            far = (spmm(pairs, own, gates[:, layer, None]) for pairs, gates in distant)
            messages = sum(far, row_mean(P, other))
            own, other = other, relu(affine(step, torch.cat([own, messages], dim=1)), self.dropout)
        z = only(nodes, other)
        return Output(self.output(z), z)
