"""Weigh words and categories by their rarity, and scale each node's or each cell's to length 1."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from hypercli.additions.base import Arrays, Transform
from hypercli.features.view import View
from hypercli.settings import Settings


class TfIdf(Transform):
    class Config(Settings):
        tfidf: bool = Field(
            False,
            description="Whether words and categories are weighted by their rarity and scaled to length 1.",
        )
        tfidf_by_column: bool = Field(
            False,
            description="Whether `tfidf` scales each column of the table on its own, so that a long text "
            "does not drown the categories.",
        )

    same_for_all_seeds = True

    def fit(self, view: View) -> Arrays:
        fitted: Arrays = {"rarity": rarity(view.features.sparse)}
        if self.config.tfidf_by_column and view.sources is not None:
            fitted["sources"] = view.sources
        return fitted

    def apply(self, view: View, fitted: Arrays) -> View:
        x = view.features
        scaled = unit_rows(x.sparse, fitted["rarity"], fitted.get("sources"))
        return replace(view, features=x.with_values(scaled.data, x.dense))


def rarity(matrix: sparse.csr_array) -> NDArray[np.float32]:
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return (np.log((1 + matrix.shape[0]) / (1 + counts)) + 1).astype(np.float32)


def unit_rows(
    matrix: sparse.csr_array, weights: np.ndarray, blocks: np.ndarray | None = None
) -> sparse.csr_array:
    """The columns multiplied by the weights, and then each row scaled to length 1. With a number per column
    in `blocks`, that holds for each run of columns with the same number."""
    values, rows = (
        matrix.data * weights[matrix.indices],
        np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)),
    )
    if blocks is not None:
        rows = np.unique(rows * len(blocks) + blocks[matrix.indices], return_inverse=True)[1]
    lengths = np.sqrt(np.bincount(rows, values.astype(float) ** 2)).clip(1e-30)
    return sparse.csr_array(
        ((values / lengths[rows]).astype(np.float32), matrix.indices, matrix.indptr), matrix.shape
    )
