"""The kinds of array that the packages exchange."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

if TYPE_CHECKING:
    import pandas as pd

Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Names = NDArray[np.object_]  # the ids of stored data are an array of pandas instead, with no object for each
Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_array
UNKNOWN = -1
PIECE = 2**20  # so many rows at a time keep a temporary array small


def one_hot(labels: Integers, num_classes: int) -> sparse.csr_array:
    """N × classes, with an empty row for an unknown label."""
    known = np.flatnonzero(labels != UNKNOWN)
    return sparse.csr_array(
        (np.ones(len(known), np.int32), (known, labels[known])), (len(labels), num_classes)
    )


def names(values: Iterable[object]) -> Names:
    return np.array([str(value) for value in values], dtype=object)


def as_frame(data: Any) -> "pd.DataFrame":
    """Imports pandas only now, which takes longer than measuring a small hypergraph."""
    import pandas as pd

    return pd.DataFrame(data)


def hashes(ids: Names) -> NDArray[np.uint64]:
    if (stored := getattr(ids, "stored_hashes", None)) is not None:
        return stored
    found = np.empty(len(ids), np.uint64)
    for piece in pieces(len(ids)):
        digests = [hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids[piece].tolist()]
        found[piece] = np.frombuffer(b"".join(digests), "<u8")
    return found


def with_hashes(ids: Any, stored: NDArray[np.uint64]) -> Names:
    """They stay with this array of pandas in every hypergraph that is made with it, but not with a part."""
    ids.stored_hashes = stored
    return ids


def joined_names(*parts: Names) -> Names:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    import pandas as pd

    return pd.concat([pd.Series(part, dtype="str") for part in parts]).array


def pieces(count: int) -> Iterator[slice]:
    return (slice(start, min(start + PIECE, count)) for start in range(0, count, PIECE))


def counts_of(values: Integers, length: int) -> Integers:
    """As `np.bincount`, which would first copy all the values to 64 bits."""
    counts = np.zeros(length, np.int64)
    np.add.at(counts, values, 1)
    return counts


def positions(keys: np.ndarray, wanted: np.ndarray) -> Integers:
    """Where each wanted value stands among the keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)
