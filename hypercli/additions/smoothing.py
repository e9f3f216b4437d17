"""Let neighbours share their logits. It suits homophilic data only."""

from pydantic import Field
from torch import Tensor

from hypercli.additions.base import Addition
from hypercli.engine.assembly import Hook
from hypercli.engine.loaders import Batch
from hypercli.nn.base import Output
from hypercli.ops import Incidence, row_mean
from hypercli.settings import Settings

STEPS = 4


def smoothed(logits: Tensor, H: Incidence, share: float) -> Tensor:
    """z ← (1 − share)·logits + share·Dv^-1 H De^-1 Hᵀ z, from z = logits. An isolated node keeps its own."""
    z, weight = logits, share * (H.degree[:, None] > 0)
    for _ in range(STEPS):
        z = logits.lerp(row_mean(H, row_mean(H.T, z)), weight)
    return z


class Smoothing(Addition, Hook):
    class Config(Settings):
        smoothing: float = Field(
            0.0,
            ge=0,
            lt=1,
            description="The share of its neighbours' logits that is mixed into each node's; 0 turns it off.",
        )

    needs_all_nodes = uses_hypergraph = True
    hops = 2 * STEPS

    def outputs(self, output: Output, batch: Batch) -> Output:
        return output._replace(logits=smoothed(output.logits.float(), batch.H, self.config.smoothing))
