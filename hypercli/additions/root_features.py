"""Signed square roots of the features, which even out TF-IDF weights."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hypercli.additions.base import Arrays, Transform
from hypercli.features.view import View
from hypercli.settings import Settings


class RootFeatures(Transform):
    class Config(Settings):
        root_features: bool = Field(
            False,
            description="Whether features are replaced by their signed square roots, which evens out TF-IDF "
            "weights.",
        )

    def apply(self, view: View, fitted: Arrays) -> View:
        x = view.features
        roots = (np.copysign(np.sqrt(np.abs(values)), values) for values in (x.sparse.data, x.dense))
        return replace(view, features=x.with_values(*roots))
