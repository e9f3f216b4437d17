"""Carry whatever stands out in a node's state from layer to layer, without averaging it away.

A mean over neighbours divides a signal by their number at every hop, and after a few hops it is lost among
their own features. A maximum keeps it whole, however far it travels.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.additions.base import Addition
from hypercli.engine.assembly import Hook
from hypercli.nn.base import Model, only
from hypercli.nn.healhgnn import HealHGNN
from hypercli.ops import Incidence, row_mean
from hypercli.settings import Settings

MAX_EXPONENT = 60  # so that the weights, and the gradients that are divided by them, stay within float32


def soft_maximum(z: Tensor, H: Incidence, sharpness: float) -> Tensor:
    """(I + R)(w·z) / (I + R) w in each column, with w = exp(sharpness · z) and R = Dv^-1 H De^-1 Hᵀ.

    This is a softmax over a node and its neighbours that needs no tensor per membership. The weights have
    no gradient, just as the choice of a maximum has none.
    """
    w = (sharpness * z.detach()).clamp(-MAX_EXPONENT, MAX_EXPONENT).exp().to(z.dtype)
    weighted, total = (each + row_mean(H, row_mean(H.T, each)) for each in (w * z, w))
    return weighted / total


class Relay(Addition, Hook):
    """z' = soft_maximum(z) + gain · Layer(z) on the node side. The gains start at 0."""

    class Config(Settings):
        relay: float = Field(
            0.0,
            ge=0,
            le=100,
            description="The sharpness of a soft maximum over neighbours that carries signals around each "
            "layer, such as 16; 0 turns it off.",
        )

    models = HealHGNN
    tasks = None

    def __init__(self, config: Config, num_outputs: int):
        super().__init__(config, num_outputs)
        self.gains = nn.Parameter(torch.zeros(self.config.layers, self.config.hidden))

    def attach(self, network: Model) -> None:
        assert isinstance(network, HealHGNN)
        network.shortcut = self.around

    def around(self, layer: int, before: Tensor, after: Tensor, H: Incidence, rows: Tensor | None) -> Tensor:
        carried = only(rows, soft_maximum(before, H, self.config.relay))
        return carried + self.gains[layer].to(after.dtype) * after
