"""Multi-head SpMM and SDDMM on the rows first:end."""

import numpy as np

from hypercli.ops.numba_backend.scalars import ZERO, store
from hypercli.ops.numba_backend.vectors import add_scaled, dot, prefetch

HEADS = DEPTH = 0  # set when a kernel is compiled
AHEAD = 6  # entries; their rows lie anywhere in memory, so the processor cannot guess them
LINE = 16  # float32 numbers in a cache line


def spmm(first, end, offsets, cols, out, x, weight, positions, reorder):
    total, last = np.zeros((1, HEADS * DEPTH), np.float32), len(cols) - 1
    for row in range(first, end):
        for entry in range(offsets[row], offsets[row + 1]):
            later = min(entry + AHEAD, last)
            for start in range(0, HEADS * DEPTH, LINE):
                prefetch(x, cols[later], start)
            col, place = cols[entry], np.uint32(positions[entry] if reorder else entry)
            if reorder:
                prefetch(weight, positions[later], 0)
            for head in range(HEADS):
                add_scaled(total, weight[place, head], x, col, head * DEPTH, DEPTH)
        for j in range(HEADS * DEPTH):
            store(out, row, j, total[0, j])
            total[0, j] = ZERO


def sddmm(first, end, offsets, cols, out, left, right):
    last = len(cols) - 1
    for row in range(first, end):
        for entry in range(offsets[row], offsets[row + 1]):
            for start in range(0, HEADS * DEPTH, LINE):
                prefetch(right, cols[min(entry + AHEAD, last)], start)
            col = cols[entry]
            for head in range(HEADS):
                out[np.uint32(entry), head] = dot(left, row, right, col, head * DEPTH, DEPTH)
