"""The kernels of `ops.columns`."""

import triton.language as tl

from hypercli.ops.triton_backend.tiles import first_row, kernel, load, per_column, store, store_sum, tile


@kernel
def squared_deviations(rows, sums, x, mean, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    first, squares = first_row(ROWS), tl.zeros((ROWS, COLUMNS), tl.float32)
    means = per_column(mean, WIDTH, ROWS, COLUMNS)
    while first < rows:
        _row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        centred = tl.where(exists, load(x, at, exists) - means, 0.0)
        squares += centred * centred
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 1, squares, WIDTH, COLUMNS)


@kernel
def rescale(
    rows, sums, out, x, mean, scale, shift, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    first = first_row(ROWS)
    while first < rows:
        _row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        centred = load(x, at, exists) - per_column(mean, WIDTH, ROWS, COLUMNS)
        scaled = centred * per_column(scale, WIDTH, ROWS, COLUMNS)
        store(out, at, scaled + per_column(shift, WIDTH, ROWS, COLUMNS), exists)
        first += tl.num_programs(0) * ROWS


@kernel
def rescale_backward(
    rows, sums, grad_x, grad, x, mean, scale, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    first = first_row(ROWS)
    to_mean, to_scale = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    means, scales = per_column(mean, WIDTH, ROWS, COLUMNS), per_column(scale, WIDTH, ROWS, COLUMNS)
    while first < rows:
        _row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        g = load(grad, at, exists)
        store(grad_x, at, g * scales, exists)
        to_mean -= g * scales
        to_scale += g * (load(x, at, exists) - means)
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 2, to_mean, WIDTH, COLUMNS)
    store_sum(sums, 1, 2, to_scale, WIDTH, COLUMNS)
