"""HNHN: Dong, Sawin and Bengio, "HNHN: Hypergraph Networks with Hyperedge Neurons" (2020)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, only, plus
from hypercli.nn.layer import HypergraphModule, layer_config
from hypercli.ops import (
    Affine,
    Dropout,
    Incidence,
    affine,
    at_cols,
    relu,
    segment_softmax,
    spmm,
    weighted_degree,
)


class HNHNConfig(LayeredSettings):
    alpha: float = Field(
        -1.5,
        ge=-10,
        le=10,
        description="The power of a hyperedge's size by which a node weighs its message (α).",
    )
    beta: float = Field(
        -0.5,
        ge=-10,
        le=10,
        description="The power of a node's degree by which a hyperedge weighs its message (β).",
    )


def _weights(incidence: Incidence, power: float, dtype: torch.dtype) -> Tensor:
    return segment_softmax(incidence, power * at_cols(incidence, weighted_degree(incidence.T, dtype)).log())


def weighted_mean(incidence: Incidence, z: Affine, power: float) -> Affine:
    """Over each row's columns, weighted by their degrees to this power."""
    weights = incidence.derived(_weights, power, torch.promote_types(z.product.dtype, torch.float32))
    return Affine(spmm(incidence, z.product, weights), z.bias)


def _convolved(
    H: Incidence, sent: Affine, to_nodes: nn.Module, dropout: Dropout, alpha: float, beta: float,
    edge_embedding: Tensor | None = None,
) -> Affine:  # fmt: skip
    mean, bias = weighted_mean(H.T, sent, beta)
    z_edge = relu(Affine(plus(mean, edge_embedding), bias), dropout)
    return weighted_mean(H, affine(to_nodes, z_edge), alpha)


class HNHNConv(HypergraphModule):
    """The layer of Dong et al., "HNHN: Hypergraph Networks with Hyperedge Neurons", without its last ReLU.

        Z_e = Dropout(ReLU(mean of X W_e, weighted by degree^β, + b_e))
        X' = mean of Z_e W_v, weighted by size^α, + b_v

    Args:
        in_channels, out_channels: The widths of X and X'.
        hidden_channels: The width of Z_e, by default `out_channels`.
        alpha, beta: α and β.
        dropout: The dropout rate.

    Shapes:
        x: [N, in_channels]; hyperedge_index: [2, L]; the result: [N, out_channels].
    """

    def __init__(
        self, in_channels: int, out_channels: int, hidden_channels: int | None = None, *,
        alpha: float = -1.5, beta: float = -0.5, dropout: float = 0.0,
    ):  # fmt: skip
        super().__init__(in_channels)
        hidden = out_channels if hidden_channels is None else hidden_channels
        config = layer_config(HNHNConfig, hidden, alpha=alpha, beta=beta, dropout=dropout)
        self.alpha, self.beta, self.dropout = config.alpha, config.beta, Dropout(config.dropout)
        self.to_edges, self.to_nodes = nn.Linear(in_channels, hidden), nn.Linear(hidden, out_channels)

    def forward(
        self, x: Tensor, hyperedge_index: Tensor | Incidence, *, membership_weight: Tensor | None = None
    ) -> Tensor:
        with self.incidence(x, hyperedge_index, weights=membership_weight) as H:
            sent = affine(self.to_edges, x)
            return _convolved(H, sent, self.to_nodes, self.dropout, self.alpha, self.beta).value()


class HNHN(Model):
    """Z' = Dropout(ReLU(HNHNConv(Z))). The last layer gives the logits, with no ReLU."""

    Config = HNHNConfig
    has_edge_states = True

    def __init__(self, num_features: int, num_classes: int, config: HNHNConfig):
        super().__init__(num_features, num_classes, config)
        self.alpha, self.beta = config.alpha, config.beta
        widths = [config.hidden] * (2 * config.layers - 2) + [num_classes]
        self.input = InputLinear(num_features, config.hidden)
        self.layers = nn.ModuleList(nn.Linear(config.hidden, width) for width in widths)
        self.dropout = Dropout(config.dropout)

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        first, *rest = self.layers
        z = _convolved(H, self.input.affine(x), first, self.dropout, self.alpha, self.beta, edge_embedding)
        for to_edges, to_nodes in zip(rest[::2], rest[1::2], strict=True):
            sent = affine(to_edges, relu(z, self.dropout))
            z = _convolved(H, sent, to_nodes, self.dropout, self.alpha, self.beta, edge_embedding)
        logits = only(nodes, z.value())
        return Output(logits, logits)
