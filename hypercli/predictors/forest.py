"""LightGBM's trees on many rows. Its own loop follows one row at a time and mispredicts most branches.

Here every split is tested on a block of rows at once, as in QuickScorer (Lucchese et al., 2015). A row has a
bit for each leaf, from left to right. A split that sends it right clears the bits of the leaves on the left,
and the first bit that stays is its leaf.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hypercli.cpu import compiled
from hypercli.data.arrays import Integers

BLOCK = 256  # rows
MOST_LEAVES = 32
ALL_LEAVES = np.uint32(2**MOST_LEAVES - 1)


class Forest(NamedTuple):
    offsets: Integers  # where each tree's splits start
    columns: Integers
    thresholds: np.ndarray
    on_the_right: Integers  # the bits that stay where a split sends a row right
    values: np.ndarray  # [trees, MOST_LEAVES]

    @classmethod
    def of(cls, model: str) -> Self:
        """From the text of a model that splits on numbers, none of them NaN."""
        trees = [
            {key: np.array(text.split(), float) for key, text in re.findall(r"^(\w+)=(.*)$", tree, re.M)}
            for tree in model.partition("end of trees")[0].split("\nTree=")[1:]
        ]
        columns, exact = (
            np.concatenate([tree[key] for tree in trees]) for key in ("split_feature", "threshold")
        )
        # Rounded down, a threshold parts the float32 numbers as it did before.
        thresholds = exact.astype(np.float32)
        thresholds = np.where(thresholds > exact, np.nextafter(thresholds, -np.inf), thresholds)
        bits, values = zip(*map(_from_left_to_right, trees), strict=True)
        offsets = np.cumsum([0, *map(len, bits)])
        return cls(offsets, columns.astype(np.uint32), thresholds, np.concatenate(bits), np.array(values))

    def raw_scores(self, x: np.ndarray, outputs: int, threads: int) -> np.ndarray:
        """As `Booster.predict` with `raw_score`, for float32 rows."""
        with ThreadPoolExecutor(threads) as pool:
            parts = np.array_split(np.ascontiguousarray(x), threads)
            return np.vstack(list(pool.map(lambda rows: _summed(rows, outputs, *self), parts)))


def _from_left_to_right(tree: dict[str, np.ndarray]) -> tuple[Integers, np.ndarray]:
    """`on_the_right` and `values` of one tree. LightGBM writes the leaf n as the child ~n."""
    left, right = (tree[side].astype(int).tolist() for side in ("left_child", "right_child"))
    bits, leaves = np.empty(len(left), np.uint32), list[int]()

    def visit(node: int) -> None:
        if node < 0:
            leaves.append(~node)
            return
        first = len(leaves)
        visit(left[node])
        bits[node] = int(ALL_LEAVES) ^ (2 ** len(leaves) - 2**first)
        visit(right[node])

    visit(0 if left else ~0)
    return bits, np.resize(tree["leaf_value"][leaves], MOST_LEAVES)


@compiled
def _summed(
    x: np.ndarray, outputs: int, offsets: Integers, columns: Integers, thresholds: np.ndarray,
    on_the_right: Integers, values: np.ndarray,
) -> np.ndarray:  # fmt: skip
    scores, sums = np.empty((len(x), outputs)), np.empty((outputs, BLOCK))
    block, leaves = np.zeros((x.shape[1], BLOCK), np.float32), np.empty(BLOCK, np.uint32)
    for start in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - start)
        for row in range(count):
            for column in range(x.shape[1]):
                block[column, row] = x[start + row, column]
        sums.fill(0)
        for tree in range(len(values)):
            leaves.fill(ALL_LEAVES)
            for split in range(offsets[tree], offsets[tree + 1]):
                column, threshold, kept = columns[split], thresholds[split], on_the_right[split]
                for row in range(BLOCK):
                    leaves[row] &= kept if block[column, row] > threshold else ALL_LEAVES
            output = np.uint32(tree % outputs)
            for row in range(BLOCK):
                sums[output, row] += values[tree, trailing_zeros(leaves[row])]
        for row in range(count):
            for index in range(outputs):
                scores[start + row, index] = sums[index, row]
    return scores
