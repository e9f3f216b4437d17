"""AllSetTransformer: Chien et al., "You are AllSet" (ICLR 2022)."""

import torch
from torch import Tensor, nn

from hypercli.models.alldeepsets import AllDeepSets
from hypercli.models.base import AttentionSettings, LayeredSettings
from hypercli.models.bhygnn import BHyGNNConfig, IncorporationTransformer
from hypercli.ops import Incidence


class SeedAttention(nn.Module):
    """Q = LayerNorm(θ + Σ softmax(LeakyReLU(θ·Ks)) Vs);  f(S) = Dropout(ReLU(LayerNorm(Q + MLP(Q))))

    This is BHyGNN's transformer with every gate open, and without the target.
    """

    def __init__(self, config: LayeredSettings):
        super().__init__()
        sizes = config.model_dump(include={"hidden", "heads", "dropout"})
        self.transformer = IncorporationTransformer(BHyGNNConfig(**sizes, incorporate=False))

    def forward(self, z: Tensor, incidence: Incidence) -> Tensor:
        gates = torch.ones(incidence.num_entries, 1, device=z.device)
        return self.transformer(z, z.new_empty(incidence.shape[0], 0), incidence, gates)


class AllSetTransformer(AllDeepSets):
    Config = AttentionSettings

    def set_function(self, config: LayeredSettings) -> nn.Module:
        return SeedAttention(config)
