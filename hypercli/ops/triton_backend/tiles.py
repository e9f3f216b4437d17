"""What the fused kernels share: tiles of whole rows, and the random numbers of `ops.noise`."""

import inspect
from typing import Any

import triton
import triton.language as tl

from hypercli.ops import noise

KEEP_ALL = tl.constexpr(-noise.LEVELS // 2)
LEVELS = tl.constexpr(noise.LEVELS)
NORMAL_SHIFT = tl.constexpr(noise.NORMAL_SHIFT)
FIRST_FACTOR, SECOND_FACTOR = map(tl.constexpr, noise.HASH_FACTORS)
_VARYING = {"rows", "num_pieces", "num_long", "num_entries", "site", "threshold", "reorder"}


def kernel(function: Any) -> Any:
    """`triton.jit`, but one build serves all counts: Triton would build apart for 1 and for 16."""
    return triton.jit(
        function, do_not_specialize=sorted(_VARYING & set(inspect.signature(function).parameters))
    )


@triton.jit
def tile(first, rows, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """The rows [ROWS, 1], the positions [ROWS, COLUMNS], and which of those exist."""
    row, column = first + tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    return row, row * WIDTH + column, (row < rows) & (column < WIDTH)


@triton.jit
def first_row(ROWS: tl.constexpr):
    return tl.program_id(0).to(tl.int64) * ROWS


@triton.jit
def load(pointer, position, exists):
    return tl.load(pointer + position, exists, 0.0).to(tl.float32)


@triton.jit
def store(pointer, position, values, exists):
    tl.store(pointer + position, values.to(pointer.dtype.element_ty), exists)


@triton.jit
def per_column(pointer, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """Loaded in the tile's shape, it gets the tile's layout and need not pass through shared memory."""
    column = tl.broadcast_to(tl.arange(0, COLUMNS)[None, :], (ROWS, COLUMNS))
    return tl.load(pointer + column, column < WIDTH, 0.0)


@triton.jit
def per_row(pointer, first, rows, ROWS: tl.constexpr):
    row = first + tl.arange(0, ROWS)
    return load(pointer, row, row < rows)[:, None]


@triton.jit
def store_sum(sums, index, count, totals, WIDTH: tl.constexpr, COLUMNS: tl.constexpr):
    """This program's column totals, as the index-th of its `count`."""
    column = tl.arange(0, COLUMNS)
    tl.store(sums + (tl.program_id(0) * count + index) * WIDTH + column, tl.sum(totals, 0), column < WIDTH)


@triton.jit
def word(state, site, index):
    h = tl.load(state).to(tl.uint32) + site.to(tl.uint32) + index.to(tl.uint32)
    h = (h ^ h >> 16) * tl.full((), FIRST_FACTOR, tl.uint32)
    h = (h ^ h >> 13) * tl.full((), SECOND_FACTOR, tl.uint32)
    return (h ^ h >> 16).to(tl.int32)


@triton.jit
def draw(state, site, index, half):
    """One half of a word, from −2¹⁵ to 2¹⁵ − 1."""
    h = word(state, site, index)
    return tl.where(half == 0, h << 16, h) >> 16


@triton.jit
def draws(state, site, row, WIDTH: tl.constexpr, COLUMNS: tl.constexpr):
    column = tl.arange(0, COLUMNS)[None, :]
    return draw(state, site, row * ((WIDTH + 1) // 2) + (column >> 1), column & 1)


@triton.jit
def kept(state, site, threshold, scale, row, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """Dropout's factor."""
    factor = tl.full((ROWS, COLUMNS), 1.0, tl.float32)
    if threshold > KEEP_ALL:
        factor = tl.where(draws(state, site, row, WIDTH, COLUMNS) >= threshold, scale, 0.0).to(tl.float32)
    return factor
