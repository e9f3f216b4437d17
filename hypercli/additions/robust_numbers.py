"""Normal scores in place of standardised numbers, so that a long tail does not flatten the rest."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from hypercli.additions.base import MOST_ROWS_TO_SCALE, Arrays, Transform
from hypercli.features.view import View
from hypercli.settings import Settings

QUANTILES = 200


class RobustNumbers(Transform):
    class Config(Settings):
        robust_numbers: bool = Field(
            False,
            description="Whether numbers are replaced by the normal scores of their ranks, so that outliers "
            "do not flatten the rest.",
        )

    same_for_all_seeds = True

    def fit(self, view: View) -> Arrays:
        dense = view.features.dense[:: len(view.features.dense) // MOST_ROWS_TO_SCALE + 1]
        return {
            "quantiles": np.sort(dense, axis=0)[np.linspace(0, len(dense) - 1, QUANTILES).round().astype(int)]
        }

    def apply(self, view: View, fitted: Arrays) -> View:
        scores = np.empty_like(view.features.dense)
        for column, quantiles in enumerate(fitted["quantiles"].T):
            values, first, counts = np.unique(quantiles, return_index=True, return_counts=True)
            scores[:, column] = np.interp(
                view.features.dense[:, column], values, ndtri((first + counts / 2) / QUANTILES)
            )
        return replace(view, features=view.features._replace(dense=scores))
