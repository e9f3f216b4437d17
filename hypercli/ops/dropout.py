"""Dropout that is cheap on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Module):
    """`nn.Dropout`, but a CPU cuts four 16-bit decisions from each random word.

    torch draws a whole word per element there, which costs more than the matrix products around it.
    """

    def __init__(self, rate: float):
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if not x.is_cpu:
            return F.dropout(x, self.rate)
        dropped_levels = min(round(self.rate * LEVELS), LEVELS - 1)
        words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape)
        keep = torch.ge(draws, dropped_levels - LEVELS // 2, out=x.new_empty(x.shape))
        return x * keep.mul_(LEVELS / (LEVELS - dropped_levels))
