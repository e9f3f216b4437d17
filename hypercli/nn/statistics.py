"""Statistics taken over all rows, which a saved model keeps."""

import torch
from torch import Tensor, nn

from hypercli.ops import column_moments, rescaled


class ColumnStatistics(nn.Module):
    """The mean and unbiased deviation of each column of [rows, width].

    They tie all rows together. An evaluation records them, and after `freeze` the record is used, so
    that a prediction does not depend on unconnected nodes. A constant column has deviation 1.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int):
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.frozen = False

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the deviation."""
        if self.frozen:
            return self.mean, self.deviation
        mean, variance = column_moments(x)
        # Rounding leaves a constant column a variance of about (1e-7 · mean)².
        deviation = torch.where(variance > 1e-10 * mean.square() + 1e-20, variance, 1.0).sqrt()
        if not self.training:
            self.mean.copy_(mean.detach())
            self.deviation.copy_(deviation.detach())
        return mean, deviation

    def standardise(self, x: Tensor, centre: bool = True) -> Tensor:
        mean, deviation = self(x)
        return rescaled(x, mean if centre else torch.zeros_like(mean), deviation.reciprocal())


def freeze(model: nn.Module, frozen: bool = True) -> None:
    """From now on, use the statistics that the last evaluation recorded."""
    for module in model.modules():
        if isinstance(module, ColumnStatistics):
            module.frozen = frozen
