"""SensHNN: Yadati, "Oversquashing in Hypergraph Neural Networks" (LoG 2024).

Built from a description of one sentence: k-hop message passing, in which distant nodes interact while local
information is kept. The equation is ours, and the plainest that fits it.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, only
from hypercli.ops import Dropout, Incidence, affine, relu, row_mean


class SensHNNConfig(LayeredSettings):
    distance: int = Field(
        2, ge=1, le=8, description="The most hyperedges that a message crosses in one layer (K)."
    )


class SensHNN(Model):
    """Each distance has its own weights. With the random walk R = Dv^-1 H De^-1 Hᵀ:

    Z' = Dropout(ReLU(Σ_{k=0…K} R^k Z W_k + b))
    """

    Config = SensHNNConfig

    @classmethod
    def hops(cls, config: SensHNNConfig) -> int:
        return 2 * config.distance * config.layers

    def __init__(self, num_features: int, num_classes: int, config: SensHNNConfig):
        super().__init__(num_features, num_classes, config)
        self.distance, hidden = config.distance, config.hidden
        self.input = InputLinear(num_features, hidden)
        self.layers = nn.ModuleList(
            nn.Linear((self.distance + 1) * hidden, hidden) for _ in range(config.layers)
        )
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        z = relu(self.input.affine(x), self.dropout)
        for layer in self.layers:
            by_distance = [z]
            for _ in range(self.distance):
                by_distance.append(row_mean(H, row_mean(H.T, by_distance[-1])))
            z = relu(affine(layer, torch.cat(by_distance, dim=1)), self.dropout)
        z = only(nodes, z)
        return Output(self.output(z), z)
