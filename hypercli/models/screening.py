"""Silence the feature columns that say nothing about the training labels."""

import numpy as np
import torch
from scipy.special import fdtrc
from torch import Tensor, nn

from hypercli.data.hypergraph import one_hot
from hypercli.models.base import Features


class Screen(nn.Module):
    """Keeps the dense columns whose class means differ by an F-test, and at least the best one.

    `false_columns` is how many columns of pure noise are expected to pass.
    """

    kept: Tensor

    def __init__(self, num_features: int, false_columns: float):
        super().__init__()
        self.register_buffer("kept", torch.ones(num_features))
        self.false_columns = false_columns

    def calibrate(self, x: Features, labels: Tensor) -> None:
        """labels: [N], a class or -1."""
        columns = x.dense[labels >= 0].double().cpu().numpy()
        classes, index, sizes = np.unique(labels[labels >= 0].cpu(), return_inverse=True, return_counts=True)
        if not columns.size or not 1 < len(classes) < len(index):
            return
        means = one_hot(index, len(classes)).T @ columns / sizes[:, None]
        freedom = len(classes) - 1, len(index) - len(classes)
        between = sizes @ (means - columns.mean(0)) ** 2 / freedom[0]
        within = ((columns - means[index]) ** 2).sum(0) / freedom[1]
        chance = fdtrc(*freedom, between / np.maximum(within, 1e-20))
        passes = chance <= max(self.false_columns / len(chance), chance.min())
        self.kept[-len(passes) :] = torch.as_tensor(passes)

    def forward(self, x: Features) -> Features:
        return x._replace(dense=x.dense * self.kept[x.width - x.dense.shape[1] :])
