"""Write a retailer's orders of any size as Parquet: `python -m benchmarks.orders FOLDER MEMBERSHIPS`.

A product is in 10 orders on average and has 8 numeric columns. There are 8 classes, and 5% of the products
are labelled. The columns and the orders each tell part of the class.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

NAMES = list("abcdefgh")
CLASSES = COLUMNS = len(NAMES)
MEMBERSHIPS_PER_NODE = 10
LABELLED = 0.05
SIGNAL = 1.2  # by how many deviations a class raises its column
ON_TOPIC = 0.35  # the chance that a member is drawn from its order's class
PIECE = 1_000_000  # rows


def write_orders(folder: Path, memberships: int, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    by_class = _by_class(memberships // MEMBERSHIPS_PER_NODE // CLASSES * CLASSES, random)
    folder.mkdir(parents=True)
    _write(folder / "nodes.parquet", _products(by_class, random))
    _write(folder / "hyperedges.parquet", _orders(by_class, memberships, random))


def true_labels(products: int, seed: int = 0) -> np.ndarray:
    """Of all products, also of those that the files leave unlabelled."""
    return np.array(NAMES)[_classes(_by_class(products, np.random.default_rng(seed)))]


def _by_class(products: int, random: np.random.Generator) -> np.ndarray:
    """Row c holds the products of class c, the most popular first."""
    return random.permutation(products).reshape(CLASSES, -1)


def _classes(by_class: np.ndarray) -> np.ndarray:
    classes = np.empty(by_class.size, np.int8)
    classes[by_class] = np.arange(CLASSES)[:, None]
    return classes


def _products(by_class: np.ndarray, random: np.random.Generator) -> Iterator[pa.Table]:
    classes = _classes(by_class)
    for start in range(0, len(classes), PIECE):
        own = classes[start : start + PIECE]
        x = random.standard_normal((COLUMNS, len(own)), np.float32)
        x[own, np.arange(len(own))] += SIGNAL
        label = pa.array(NAMES).take(pa.array(own, mask=random.random(len(own)) >= LABELLED))
        columns = {f"x{number}": column for number, column in enumerate(x)}
        yield pa.table({"product": start + np.arange(len(own)), "label": label, **columns})


def _orders(by_class: np.ndarray, memberships: int, random: np.random.Generator) -> Iterator[pa.Table]:
    first = 0
    for start in range(0, memberships, PIECE):
        rows = min(PIECE, memberships - start)
        sizes = 1 + random.geometric(1 / (MEMBERSHIPS_PER_NODE - 1), rows // 2 + 1)
        order = np.repeat(np.arange(len(sizes)), sizes)[:rows]
        topic = random.integers(CLASSES, size=len(sizes))[order]
        kind = np.where(random.random(rows) < ON_TOPIC, topic, random.integers(CLASSES, size=rows))
        rank = (by_class.shape[1] * random.random(rows) ** 1.5).astype(int)
        yield pa.table({"order": first + order, "product": by_class[kind, rank]})
        first += order[-1] + 1


def _write(path: Path, pieces: Iterable[pa.Table]) -> None:
    first = next(pieces := iter(pieces))
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)


if __name__ == "__main__":
    write_orders(Path(sys.argv[1]), int(sys.argv[2]))
