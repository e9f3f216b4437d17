"""TF-HNN: Tang et al., "Training-Free Message Passing for Learning on Hypergraphs" (2024).

The paper computes S X once, before training. Here S follows the MLP's first matrix, since (S X) W = S (X W).
So sparse features stay sparse, and the input may change from step to step, as known labels do.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, Restart, only
from hypercli.nn.expansion import expansion
from hypercli.ops import Affine, Dropout, Incidence, affine, layer_norm


class TFHNNConfig(LayeredSettings):
    distance: int = Field(
        2, ge=1, le=32, description="The number of smoothing steps, each across one hyperedge (L)."
    )
    restart: Restart = 0.3


class TFHNN(Model):
    """An MLP with `layers` hidden layers and layer norms, on S X. With A = H De^-1 Hᵀ + I, normalised:

    S = (1 − α)^L A^L + α Σ_{l<L} (1 − α)^l A^l
    """

    Config = TFHNNConfig

    @classmethod
    def hops(cls, config: TFHNNConfig) -> int:
        return 2 * config.distance

    def __init__(self, num_features: int, num_classes: int, config: TFHNNConfig):
        super().__init__(num_features, num_classes, config)
        self.distance, self.restart = config.distance, config.restart
        self.input = InputLinear(num_features, config.hidden)
        self.layers = nn.ModuleList(nn.Linear(config.hidden, config.hidden) for _ in range(config.layers - 1))
        self.norms = nn.ModuleList(nn.LayerNorm(config.hidden) for _ in range(config.layers))
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        z0, bias = self.input.affine(x)
        z, A = z0, H.derived(expansion, 1, torch.promote_types(z0.dtype, torch.float32))
        for _ in range(self.distance):
            z = A.times(H, z).lerp(z0, self.restart)
        z = self.activation(0, Affine(only(nodes, z), bias))
        for number, layer in enumerate(self.layers, 1):
            z = self.activation(number, affine(layer, z))
        return Output(self.output(z), z)

    def activation(self, layer: int, z: Affine) -> Tensor:
        norm = self.norms[layer]
        assert isinstance(norm, nn.LayerNorm)
        return layer_norm(norm, z, dropout=self.dropout, rectify=True)
