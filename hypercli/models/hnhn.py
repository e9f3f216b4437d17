"""HNHN: Dong, Sawin and Bengio, "HNHN: Hypergraph Networks with Hyperedge Neurons" (2020)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.models.base import Features, InputLinear, LayeredSettings, Model, Output, only
from hypercli.ops import Affine, Dropout, Incidence, affine, at_cols, relu, segment_softmax, spmm


class HNHNConfig(LayeredSettings):
    alpha: float = Field(-1.5, ge=-10, le=10)
    beta: float = Field(-0.5, ge=-10, le=10)


def _weights(incidence: Incidence, power: float, dtype: torch.dtype) -> Tensor:
    log_degree = incidence.T.degree[:, None].to(dtype).log()
    return segment_softmax(incidence, power * at_cols(incidence, log_degree))


def weighted_mean(incidence: Incidence, z: Affine, power: float) -> Affine:
    """Over each row's columns, weighted by their degrees to this power."""
    weights = incidence.derived(_weights, power, torch.promote_types(z.product.dtype, torch.float32))
    return Affine(spmm(incidence, z.product, weights), z.bias)


class HNHN(Model):
    """Z_e = ReLU(mean of Z_v W_e, weighted by degree^β, + b_e)
    Z_v = ReLU(mean of Z_e W_v, weighted by size^α, + b_v)

    Dropout follows each ReLU. The last Z_v is the logits, with no ReLU.
    """

    Config = HNHNConfig

    def __init__(self, num_features: int, num_classes: int, config: HNHNConfig):
        super().__init__(num_features, num_classes, config)
        self.alpha, self.beta = config.alpha, config.beta
        widths = [config.hidden] * (2 * config.layers - 2) + [num_classes]
        self.input = InputLinear(num_features, config.hidden)
        self.layers = nn.ModuleList(nn.Linear(config.hidden, width) for width in widths)
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        z = weighted_mean(H.T, self.input.affine(x), self.beta)
        for index, layer in enumerate(self.layers):
            incidence, power = (H.T, self.beta) if index % 2 else (H, self.alpha)
            z = weighted_mean(incidence, affine(layer, relu(z, self.dropout)), power)
        logits = only(nodes, z.value())
        return Output(logits, logits)
