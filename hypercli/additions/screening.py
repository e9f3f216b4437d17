"""Weigh the feature columns by what they say about the training labels."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy.special import fdtrc

from hypercli.additions.base import Arrays, Transform
from hypercli.data.arrays import UNKNOWN, one_hot
from hypercli.data.targets import NodeClasses
from hypercli.features.view import View
from hypercli.settings import Settings

MAX_F = 1e4  # a column that separates the classes perfectly would otherwise drown all others


class Screen(Transform):
    """Uses each column's F statistic, which compares its spread between the classes with that within them.

    `screen`, if not 0, silences the columns that fail the F-test at the level at which that many
    columns of pure noise would pass. The best one always passes. A column is then multiplied by
    (F / mean F) ** `relevance`.
    """

    class Config(Settings):
        screen: float = Field(
            0.0,
            ge=0,
            description="The number of pure-noise columns expected to pass an F-test that silences "
            "uninformative features; 0 turns it off.",
        )
        relevance: float = Field(
            0.0,
            ge=0,
            le=2,
            description="The power of its relative F statistic by which each feature is multiplied; 0 turns "
            "it off.",
        )

    tasks = (NodeClasses.task,)

    def fit(self, view: View) -> Arrays:
        labels = view.shown()
        known = np.flatnonzero(labels != UNKNOWN)
        classes, index, sizes = np.unique(labels[known], return_inverse=True, return_counts=True)
        if not view.features.width or not 1 < len(classes) < len(known):
            return {"weights": np.ones(view.features.width, np.float32)}
        columns = view.features.rows(known).as_sparse().astype(float)
        squares, freedom = (columns**2).sum(0), (len(classes) - 1, len(known) - len(classes))
        of_class_means = (1 / sizes) @ (one_hot(index, len(classes)).T @ columns) ** 2
        between = np.maximum(of_class_means - columns.sum(0) ** 2 / len(known), 0) / freedom[0]
        within = np.maximum(squares - of_class_means, 1e-9 * squares + 1e-30) / freedom[1]
        F = np.minimum(between / within, MAX_F)
        chance = fdtrc(*freedom, F)
        false_columns = self.config.screen
        passes = chance <= max(false_columns / len(F), chance.min()) if false_columns else True
        return {"weights": (passes * (F / (F.mean() or 1)) ** self.config.relevance).astype(np.float32)}

    def apply(self, view: View, fitted: Arrays) -> View:
        x = view.features
        of_sparse, of_dense = np.split(fitted["weights"], [x.sparse.shape[1]])
        return replace(
            view, features=x.with_values(x.sparse.data * of_sparse[x.sparse.indices], x.dense * of_dense)
        )
