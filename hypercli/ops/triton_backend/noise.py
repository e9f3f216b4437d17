"""The kernels of `ops.noise`."""

import triton.language as tl

from hypercli.ops.triton_backend.tiles import first_row, kept, kernel, load, store, tile, word


@kernel
def dropout(
    rows, sums, out, x, state, site, threshold, scale,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        factor = kept(state, site, threshold, scale, row, WIDTH, ROWS, COLUMNS)
        store(out, at, load(x, at, exists) * factor, exists)
        first += tl.num_programs(0) * ROWS


@kernel
def shuffle(
    rows, sums, out, z, order, state, site, back: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    turn = word(state, site, 0 * first) % rows + rows.to(tl.int64)  # a remainder has the word's sign
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        other = at + (tl.load(order + (first + tl.arange(0, ROWS) + turn) % rows)[:, None] - row) * WIDTH
        store(out, other if back else at, load(z, at if back else other, exists), exists)
        first += tl.num_programs(0) * ROWS
