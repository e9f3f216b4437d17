"""Weigh the feature columns by what they say about the training labels."""

import numpy as np
import torch
from scipy import sparse
from scipy.special import fdtrc
from torch import Tensor, nn

from hypercli.data.hypergraph import one_hot
from hypercli.models.base import Features

MAX_F = 1e4  # a column that separates the classes perfectly would otherwise drown all others


class Screen(nn.Module):
    """Uses each column's F statistic, which compares its spread between the classes with that within them.

    `false_columns`, if not 0, silences the columns that fail the F-test at the level at which that many
    columns of pure noise would pass. The best one always passes. A column is then multiplied by
    (F / mean F) ** `relevance`.
    """

    weights: Tensor

    def __init__(self, num_features: int, false_columns: float, relevance: float):
        super().__init__()
        self.register_buffer("weights", torch.ones(num_features))
        self.false_columns, self.relevance = false_columns, relevance

    def calibrate(self, x: Features, labels: Tensor) -> None:
        """labels: [N], a class or -1."""
        known = np.flatnonzero(labels.cpu() >= 0)
        classes, index, sizes = np.unique(labels.cpu()[known], return_inverse=True, return_counts=True)
        if not x.width or not 1 < len(classes) < len(known):
            return
        columns = sparse.csr_array(x.dense[known].cpu().numpy(), dtype=float)
        if x.pattern and x.values is not None:
            entries = (
                x.values[:, 0].cpu().numpy(),
                x.pattern.cols.cpu().numpy(),
                x.pattern.offsets.cpu().numpy(),
            )
            columns = sparse.hstack([sparse.csr_array(entries, x.pattern.shape)[known], columns], "csr")
        squares, freedom = (columns**2).sum(0), (len(classes) - 1, len(known) - len(classes))
        of_class_means = (1 / sizes) @ (one_hot(index, len(classes)).T @ columns) ** 2
        between = np.maximum(of_class_means - columns.sum(0) ** 2 / len(known), 0) / freedom[0]
        within = np.maximum(squares - of_class_means, 1e-9 * squares + 1e-30) / freedom[1]
        F = np.minimum(between / within, MAX_F)
        chance = fdtrc(*freedom, F)
        passes = chance <= max(self.false_columns / len(F), chance.min()) if self.false_columns else True
        self.weights.copy_(torch.as_tensor(passes * (F / (F.mean() or 1)) ** self.relevance))

    def forward(self, x: Features) -> Features:
        dense = x.dense * self.weights[x.width - x.dense.shape[1] :]
        if x.pattern is None or x.values is None:
            return x._replace(dense=dense)
        return x._replace(
            dense=dense, values=x.values * self.weights.index_select(0, x.pattern.cols)[:, None]
        )
