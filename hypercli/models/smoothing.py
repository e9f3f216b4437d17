"""Let neighbours share their logits. It suits homophilic data only."""

from torch import Tensor

from hypercli.ops import Incidence, row_mean

STEPS = 4


def smoothed(logits: Tensor, H: Incidence, share: float) -> Tensor:
    """z ← (1 − share)·logits + share·Dv^-1 H De^-1 Hᵀ z, from z = logits. An isolated node keeps its own."""
    z, weight = logits, share * (H.degree[:, None] > 0)
    for _ in range(STEPS):
        z = logits.lerp(row_mean(H, row_mean(H.T, z)), weight)
    return z
