"""Known labels as input to any model."""

import torch
from torch import Tensor, nn

from hypercli.models.statistics import ColumnStatistics, freeze
from hypercli.ops import Incidence, row_mean

HOPS = 3


class KnownLabels(nn.Module):
    """Columns that tell each node its shown label and the shown labels around it.

    A random walk node → hyperedge → node carries the labels up to HOPS hops. Each hop gives the class
    shares less those of the next hop, and whether any label arrived. Shares keep their scale however
    many labels are shown, and the difference brings out what is local where, as in a dense hypergraph,
    every neighbourhood looks almost like the whole. A node whose label is hidden cannot get it back.

    shown: [N], a class or -1; H: N × M; out: [N, width].
    """

    def __init__(self, num_classes: int):
        super().__init__()
        self.num_classes = num_classes
        self.width = num_classes + HOPS * (num_classes + 1)
        self.statistics = ColumnStatistics(HOPS * num_classes)

    def calibrate(self, shown: Tensor, H: Incidence) -> None:
        """Fix the scale of the columns, once, from the training labels."""
        self.eval()(shown, H)
        freeze(self)

    def forward(self, shown: Tensor, H: Incidence) -> Tensor:
        own = mass = (shown[:, None] == torch.arange(self.num_classes, device=shown.device)).float()
        shares, reached = [], []
        for _ in range(HOPS):
            mass = row_mean(H, row_mean(H.T, mass))
            total = mass.sum(1, keepdim=True)
            shares.append(mass / total.clamp(min=1e-30))
            reached.append((total > 0).float())
        contrasts = [(shares[hop] - shares[hop + 1]) * reached[hop] for hop in range(HOPS - 1)]
        around = self.statistics.standardise(torch.cat([*contrasts, shares[-1]], dim=1))
        return torch.cat([own, around * reached[-1], *reached], dim=1)
