"""The kernels of `ops.noise`. Each works on the rows first:end."""

import numpy as np

from hypercli.ops.numba_backend.scalars import ZERO, draw_row, row_of_draws, u32, word
from hypercli.ops.numba_backend.vectors import load, store, where

SPAN = 0  # the columns in a vector, set when a kernel is compiled; it divides the width


def dropout(first, end, sums, out, x, state, site, threshold, scale):
    width = x.shape[1]
    words, draws = row_of_draws(width)
    for i in range(first, end):
        draw_row(words, state, site, i)
        for j in range(0, width, SPAN):
            store(out, i, j, load(x, i, j, SPAN) * where(load(draws, 0, j, SPAN) < threshold, ZERO, scale))


def shuffle(first, end, sums, out, z, order, state, site, back):
    turn = np.int32(word(u32(state[0] + site), 0))
    for i in range(first, end):
        other = order[(i + turn) % len(z)]
        for j in range(0, z.shape[1], SPAN):
            store(out, other if back else i, j, load(z, i if back else other, j, SPAN))
