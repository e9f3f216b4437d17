"""The one form that features have between a table and a model."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hypercli.data.arrays import Integers, Mask


class FeatureMatrix(NamedTuple):
    """A row per node: the sparse columns, then the dense ones."""

    sparse: sparse.csr_array
    dense: NDArray[np.float32]

    @property
    def width(self) -> int:
        return self.sparse.shape[1] + self.dense.shape[1]

    def as_sparse(self) -> sparse.csr_array:
        return sparse.hstack([self.sparse, sparse.csr_array(self.dense)], format="csr")

    def as_arrays(self) -> dict[str, np.ndarray]:
        x = self.sparse
        parts = {"values": x.data, "columns": x.indices, "offsets": x.indptr, "shape": np.array(x.shape)}
        return parts | {"dense": self.dense}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> FeatureMatrix:
        parts = arrays["values"], arrays["columns"], arrays["offsets"]
        return cls(sparse.csr_array(parts, tuple(arrays["shape"].tolist())), arrays["dense"])

    def rows(self, nodes: Mask | Integers) -> FeatureMatrix:
        return FeatureMatrix(self.sparse[nodes], self.dense[nodes])

    def beside(self, dense: NDArray[np.floating]) -> FeatureMatrix:
        return FeatureMatrix(self.sparse, np.hstack([self.dense, dense], dtype=np.float32))

    def with_values(self, sparse_values: NDArray[np.float32], dense: NDArray[np.float32]) -> FeatureMatrix:
        """Shares the sparse pattern, so that a device sorts it once for all seeds."""
        changed = copy.copy(self.sparse)
        changed.data = sparse_values
        return FeatureMatrix(changed, dense)


def commonest_columns(matrix: sparse.csr_array, most: int, least: int = 1) -> Integers:
    """In their order, those with at least `least` entries."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    chosen = np.argsort(-counts, kind="stable")[:most]
    return np.sort(chosen[counts[chosen] >= least])
