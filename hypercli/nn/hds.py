"""HDS: Yan et al., "Hypergraph Dynamic System" (ICLR 2024).

Built from a description, which gives the two kinds of step and their period, but not their equations.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, only, plus
from hypercli.ops import Dropout, Incidence, affine, relu, row_mean


class HDSConfig(LayeredSettings):
    period: int = Field(20, ge=1, le=32, description="The number of diffusion steps after each control step.")
    node_rate: float = Field(
        0.05,
        gt=0,
        le=1,
        description="How far a diffusion step moves a node towards the mean of its hyperedges (αv).",
    )
    edge_rate: float = Field(
        0.9,
        gt=0,
        le=1,
        description="How far a diffusion step moves a hyperedge towards the mean of its members (αe).",
    )


class HDS(Model):
    """Nodes and hyperedges both have a state. A layer is one control step and `period` diffusion steps:

    control:    V' = V + Dropout(ReLU(Linear(V)));  E' = E + Dropout(ReLU(Linear(E)))
    diffusion:  V' = (1 − αv) V + αv Dv^-1 H E;     E' = (1 − αe) E + αe De^-1 Hᵀ V
    """

    Config = HDSConfig
    has_edge_states = True

    @classmethod
    def hops(cls, config: HDSConfig) -> int:
        return config.period * config.layers + 1

    def __init__(self, num_features: int, num_classes: int, config: HDSConfig):
        super().__init__(num_features, num_classes, config)
        self.period, self.node_rate, self.edge_rate = config.period, config.node_rate, config.edge_rate
        self.input = InputLinear(num_features, config.hidden)
        self.node_controls, self.edge_controls = (
            nn.ModuleList(nn.Linear(config.hidden, config.hidden) for _ in range(config.layers))
            for _ in range(2)
        )
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        v = relu(self.input.affine(x), self.dropout)
        v = v.to(torch.promote_types(v.dtype, torch.float32))  # bfloat16 would round small steps away
        e = plus(row_mean(H.T, v), edge_embedding)
        for node_control, edge_control in zip(self.node_controls, self.edge_controls, strict=True):
            v = v + relu(affine(node_control, v), self.dropout)
            e = e + relu(affine(edge_control, e), self.dropout)
            for _ in range(self.period):
                v, e = v.lerp(row_mean(H, e), self.node_rate), e.lerp(row_mean(H.T, v), self.edge_rate)
        v = self.dropout(only(nodes, v))
        return Output(self.output(v), v)
