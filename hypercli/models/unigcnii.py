"""UniGCNII: Huang and Yang, "UniGNN: a Unified Framework for Graph and Hypergraph Neural Networks" (2021)."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.models.base import Features, InputLinear, LayeredSettings, Model, Output, only
from hypercli.ops import Dropout, Incidence, at_cols, at_rows, relu, row_mean, spmm

IDENTITY_DECAY = 0.5  # λ


class UniGCNIIConfig(LayeredSettings):
    restart: float = Field(0.1, ge=0, le=1)  # α


def _weights(H: Incidence, dtype: torch.dtype) -> Tensor:
    degree = H.degree[:, None].to(dtype)
    return (at_rows(H, degree) * at_cols(H, row_mean(H.T, degree))).rsqrt()


class UniGCNII(Model):
    """With h_e the mean of e's members, d_e their mean degree, and β = log(λ / layer + 1):

    x̂ = Σ h_e / √(d_v d_e);  z' = Dropout(ReLU(((1 − β) I + β W) ((1 − α) x̂ + α z0)))
    """

    Config = UniGCNIIConfig

    def __init__(self, num_features: int, num_classes: int, config: UniGCNIIConfig):
        super().__init__(num_features, num_classes, config)
        self.restart = config.restart
        self.input = InputLinear(num_features, config.hidden)
        self.layers = nn.ModuleList(
            nn.Linear(config.hidden, config.hidden, bias=False) for _ in range(config.layers)
        )
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        z = z0 = relu(self.input.affine(x), self.dropout)
        weights = H.derived(_weights, torch.promote_types(z.dtype, torch.float32))
        for number, layer in enumerate(self.layers, 1):
            mixed = spmm(H, row_mean(H.T, z), weights).lerp(z0, self.restart)
            z = self.dropout(mixed.lerp(layer(mixed), math.log(IDENTITY_DECAY / number + 1)).relu())
        z = only(nodes, z)
        return Output(self.output(z), z)
