"""PhenomNN: Wang et al., "From Hypergraph Energy Functions to Hypergraph Neural Networks" (ICML 2023).

This is the paper's simple model, which is the one that its authors' commands run.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Layers, Model, Output, only
from hypercli.nn.expansion import expansion
from hypercli.ops import Dropout, Incidence, relu


class PhenomNNConfig(LayeredSettings):
    layers: Layers = Field(8, description="The number of steps of descent.")
    clique_weight: float = Field(
        0.0, ge=0, le=1e6, description="The weight of smoothness between the members of a hyperedge (λ0)."
    )
    star_weight: float = Field(
        20.0,
        ge=0,
        le=1e6,
        description="The weight of smoothness between a member and its hyperedge's mean (λ1).",
    )
    step_size: float = Field(0.5, gt=0, le=1, description="The size of a step of descent (α).")


class PhenomNN(Model):
    """Preconditioned descent on an energy that keeps Y near the embedded features Y0, and smooth:

        Y' = (1 − α) Y + α (λ0 Dc + λ1 Ds + I)^-1 (λ0 Ac Y + λ1 As Y + Y0)

    Ac and As are H Hᵀ + I and H De^-1 Hᵀ + I, normalised symmetrically, and Dc and Ds their row sums.
    """

    Config = PhenomNNConfig

    @classmethod
    def hops(cls, config: PhenomNNConfig) -> int:
        return 2 * config.layers + 2 * bool(
            config.clique_weight
        )  # Ac's degrees depend on the hyperedges' sizes

    def __init__(self, num_features: int, num_classes: int, config: PhenomNNConfig):
        super().__init__(num_features, num_classes, config)
        self.layers, self.step_size = config.layers, config.step_size
        self.term_weights = config.clique_weight, config.star_weight
        self.input = InputLinear(num_features, config.hidden)
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        y0 = relu(self.input.affine(x), self.dropout)
        precise = torch.promote_types(y0.dtype, torch.float32)  # bfloat16 would round small steps away
        terms = [
            (weight, H.derived(expansion, power, precise))
            for power, weight in enumerate(self.term_weights)
            if weight
        ]

        def pulled(y: Tensor, anchor: Tensor) -> Tensor:
            for weight, A in terms:
                anchor = anchor.add(A.times(H, y), alpha=weight)
            return anchor

        y = y0 = y0.to(precise)
        ones = y0.new_ones(len(y0), 1)
        step = self.step_size / pulled(ones, ones)
        for _ in range(self.layers):
            y = ((1 - self.step_size) * y).addcmul(step, pulled(y, y0))
        y = self.dropout(only(nodes, y))  # the paper's ReLU would change nothing: no term is negative
        return Output(self.output(y), y)
