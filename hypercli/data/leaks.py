"""Feature columns that give the label away."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hypercli.data.hypergraph import Integers

Mask = NDArray[np.bool_]


def rows_to_predict(unlabelled: Mask, blank: Mask) -> Mask:
    """The unlabelled rows by which to judge a column.

    A row that is blank throughout, as for a node that only the hypergraph names, says nothing about one
    column. Such rows count only if they are many and there are no others.
    """
    described = unlabelled & ~blank
    return unlabelled if not described.any() and unlabelled.mean() >= 0.05 else described


def comes_with_the_label(filled: Mask, labelled: Mask, to_predict: Mask) -> bool:
    """Filled on labelled rows and empty on nearly all others: it lifts the test score, and no prediction."""
    empty_others = int((~filled[to_predict]).sum())
    if empty_others < max(2, 0.9 * to_predict.sum()) or filled[labelled].mean() < 0.5:
        return False
    empty_by_chance = ((~filled[labelled]).sum() + 1) / (labelled.sum() + 2)
    return bool(empty_by_chance**empty_others < 0.01)


def determines_the_label(codes: Integers, numbers: NDArray[np.float64], labels: Integers) -> bool:
    """Whether each value, or each range of numbers, belongs to one class. All arrays are per labelled row."""
    tolerated = 0.02 * (len(labels) - np.bincount(labels).max())  # of the majority class's errors
    if len(labels) < 12:
        return False
    counts = sparse.coo_array((np.ones(len(labels)), (codes, labels))).tocsr()
    values = len(np.unique(codes))
    if values <= len(labels) / 3 and len(labels) - counts.max(axis=1).sum() <= tolerated:
        return True
    if values <= len(labels) / 3 or np.isnan(numbers).any():
        return False
    changes = np.count_nonzero(np.diff(labels[np.argsort(numbers, kind="stable")]))
    return bool(changes < len(np.unique(labels)) + tolerated and changes <= len(labels) / 6)
