"""UniGCNII: Huang and Yang, "UniGNN: a Unified Framework for Graph and Hypergraph Neural Networks" (2021)."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from hypercli.errors import InputError
from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, Restart, only
from hypercli.nn.layer import HypergraphModule, layer_config
from hypercli.ops import (
    Affine,
    Dropout,
    Incidence,
    at_cols,
    at_rows,
    relu,
    row_mean,
    spmm,
    times_weights,
    weighted_degree,
)
from hypercli.settings import Settings

IDENTITY_DECAY = 0.5  # λ


class UniGCNIIConfig(LayeredSettings):
    restart: Restart = 0.1


def _weights(H: Incidence, dtype: torch.dtype) -> Tensor:
    degree = weighted_degree(H, dtype)
    return times_weights(H, (at_rows(H, degree) * at_cols(H, row_mean(H.T, degree))).rsqrt())


def _smoothed(H: Incidence, z: Tensor) -> Tensor:
    return spmm(H, row_mean(H.T, z), H.derived(_weights, torch.promote_types(z.dtype, torch.float32)))


def _updated(smoothed: Tensor, z0: Tensor, W: nn.Module, restart: float, layer: int) -> Tensor:
    mixed = smoothed.lerp(z0.to(smoothed.dtype), restart)
    return mixed.lerp(W(mixed).to(mixed.dtype), math.log(IDENTITY_DECAY / layer + 1))


class UniGCNIIConv(HypergraphModule):
    """The UniGCNII layer of Huang and Yang, "UniGNN", without an activation.

    With h_e the mean of e's members, d_e their mean degree, and β = log(0.5 / layer + 1):

        x̂ = Σ h_e / √(d_v d_e);  x' = ((1 − β) I + β W) ((1 − α) x̂ + α x0)

    Args:
        channels: The width of x and x'.
        restart: α, the share of the initial embedding x0.
        layer: The layer's place in its network, from 1.

    Shapes:
        x, the result, and x0 (by default x): [N, channels]; hyperedge_index: [2, L].
    """

    def __init__(self, channels: int, *, restart: float = 0.1, layer: int = 1):
        super().__init__(channels)
        if layer < 1:
            raise InputError(f"layer cannot be {layer}: the first layer is 1.")
        self.restart, self.layer = layer_config(UniGCNIIConfig, channels, restart=restart).restart, layer
        self.linear = nn.Linear(channels, channels, bias=False)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Tensor | Incidence,
        x0: Tensor | None = None,
        *,
        membership_weight: Tensor | None = None,
    ) -> Tensor:
        with self.incidence(x, hyperedge_index, x0, weights=membership_weight) as H:
            return _updated(_smoothed(H, x), x if x0 is None else x0, self.linear, self.restart, self.layer)


class UniGCNII(Model):
    """z' = Dropout(ReLU(UniGCNIIConv(z, z0))), between a linear embedding and a linear classifier."""

    Config: ClassVar[type[Settings]] = UniGCNIIConfig

    def __init__(self, num_features: int, num_classes: int, config: UniGCNIIConfig):
        super().__init__(num_features, num_classes, config)
        self.restart = config.restart
        self.input = InputLinear(num_features, config.hidden)
        self.layers = nn.ModuleList(
            nn.Linear(config.hidden, config.hidden, bias=False) for _ in range(config.layers)
        )
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, num_classes)

    def smoothed(self, H: Incidence, z: Tensor, layer: int) -> Tensor:
        return _smoothed(H, z)

    def encoded(self, embedded: Affine, H: Incidence) -> Tensor:
        z = z0 = relu(embedded, self.dropout)
        for number, W in enumerate(self.layers, 1):
            z = self.dropout(_updated(self.smoothed(H, z, number), z0, W, self.restart, number).relu())
        return z

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        z = only(nodes, self.encoded(self.input.affine(x), H))
        return Output(self.output(z), z)
