"""The kernels of `ops.dense`. A program takes tiles of whole rows, and leaves its column totals in `sums`."""

import triton
import triton.language as tl

from hypercli.ops.triton_backend.tiles import (
    LEVELS,
    NORMAL_SHIFT,
    draws,
    first_row,
    kept,
    kernel,
    load,
    per_column,
    per_row,
    store,
    store_sum,
    tile,
)


@triton.jit
def _normal(x):
    """The standard normal's distribution function, to 1e-7 (Abramowitz and Stegun, 26.2.17), and density."""
    density, t = (
        0.3989422804014327 * tl.exp2(-0.7213475204444817 * x * x),
        tl.fdiv(1.0, 1 + 0.2316419 * tl.abs(x)),
    )
    series = 0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    tail = density * t * series
    return tl.where(x < 0, tail, 1 - tail), density


@kernel
def activation(
    rows, sums, out, x, bias, state, site, threshold, scale, is_gelu: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        v = load(x, at, exists) + per_column(bias, WIDTH, ROWS, COLUMNS)
        v *= kept(state, site, threshold, scale, row, WIDTH, ROWS, COLUMNS)
        if is_gelu:
            v *= _normal(v)[0]
        else:
            v = tl.where(v < 0, 0.0, v)
        store(out, at, v, exists)
        first += tl.num_programs(0) * ROWS


@kernel
def activation_backward(
    rows, sums, grad_x, grad, saved, bias, state, site, threshold, scale, is_gelu: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """`saved` is GELU's input, or ReLU's output."""
    first, to_bias = first_row(ROWS), tl.zeros((ROWS, COLUMNS), tl.float32)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        g, v = load(grad, at, exists), load(saved, at, exists)
        if is_gelu:
            factor = kept(state, site, threshold, scale, row, WIDTH, ROWS, COLUMNS)
            v = (v + per_column(bias, WIDTH, ROWS, COLUMNS)) * factor
            below, density = _normal(v)
            g *= factor * (below + v * density)
        else:
            g = tl.where(v > 0, g * scale, 0.0)
        store(grad_x, at, g, exists)
        to_bias += g
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 1, to_bias, WIDTH, COLUMNS)


@triton.jit
def _normalised(
    x, bias, plus, has_plus: tl.constexpr, eps, factor, at, exists,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Rows of mean 0 and deviation 1, and 1 / the deviation that they had."""
    v = (load(x, at, exists) + per_column(bias, WIDTH, ROWS, COLUMNS)) * factor
    if has_plus:
        v += load(plus, at, exists)
    v = tl.where(exists, v - tl.sum(v, 1)[:, None] / WIDTH, 0.0)
    inverse = tl.rsqrt(tl.sum(v * v, 1)[:, None] / WIDTH + eps)
    return v * inverse, inverse


@kernel
def norm(
    rows, sums, out, x, bias, plus, gain, shift, has_plus: tl.constexpr, eps, state, site, threshold, scale,
    rectify: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        factor = kept(state, site, threshold, scale, row, WIDTH, ROWS, COLUMNS)
        early = 1.0 if rectify else factor
        unit, _ = _normalised(x, bias, plus, has_plus, eps, early, at, exists, WIDTH, ROWS, COLUMNS)
        y = unit * per_column(gain, WIDTH, ROWS, COLUMNS) + per_column(shift, WIDTH, ROWS, COLUMNS)
        store(out, at, tl.where(y < 0, 0.0, y) * factor if rectify else y, exists)
        first += tl.num_programs(0) * ROWS


@kernel
def norm_backward(
    rows, sums, grad_x, grad_plus, own_grad_plus: tl.constexpr, grad, x, bias, plus, gain, shift,
    has_plus: tl.constexpr, eps, state, site, threshold, scale, rectify: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first, to_bias = first_row(ROWS), tl.zeros((ROWS, COLUMNS), tl.float32)
    to_gain, to_shift = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    gains = per_column(gain, WIDTH, ROWS, COLUMNS)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        g, factor = load(grad, at, exists), kept(state, site, threshold, scale, row, WIDTH, ROWS, COLUMNS)
        early = 1.0 if rectify else factor
        unit, inverse = _normalised(x, bias, plus, has_plus, eps, early, at, exists, WIDTH, ROWS, COLUMNS)
        if rectify:
            g *= tl.where(unit * gains + per_column(shift, WIDTH, ROWS, COLUMNS) > 0, factor, 0.0)
        to_gain += g * unit
        to_shift += g
        g *= gains
        g = (g - (tl.sum(g, 1)[:, None] + unit * tl.sum(g * unit, 1)[:, None]) / WIDTH) * inverse
        if own_grad_plus:
            store(grad_plus, at, g, exists)
        store(grad_x, at, g * early, exists)
        to_bias += g * early
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 3, to_bias, WIDTH, COLUMNS)
    store_sum(sums, 1, 3, to_gain, WIDTH, COLUMNS)
    store_sum(sums, 2, 3, to_shift, WIDTH, COLUMNS)


@kernel
def mix(
    rows, sums, out, b, Az, q, c, rate, exchange,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    while first < rows:
        _row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        boundary, qs, cs = per_row(b, first, rows, ROWS), load(q, at, exists), load(c, at, exists)
        flux = load(rate, at, exists) * qs + load(exchange, at, exists) * cs
        store(out, at, (1 - boundary) * (load(Az, at, exists) + qs + cs) + boundary * flux, exists)
        first += tl.num_programs(0) * ROWS


@kernel
def mix_backward(
    rows, sums, grad_Az, grad_q, grad_c, grad_rate, grad_exchange, grad_b, grad, b, Az, q, c, rate, exchange,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        g, qs, cs = load(grad, at, exists), load(q, at, exists), load(c, at, exists)
        rates, exchanges = load(rate, at, exists), load(exchange, at, exists)
        across = g * per_row(b, first, rows, ROWS)
        gain = (rates - 1) * qs + (exchanges - 1) * cs - load(Az, at, exists)
        store(grad_b, row, tl.sum(g * gain, 1)[:, None], row < rows)
        store(grad_Az, at, g - across, exists)
        store(grad_q, at, g - across + across * rates, exists)
        store(grad_c, at, g - across + across * exchanges, exists)
        store(grad_rate, at, across * qs, exists)
        store(grad_exchange, at, across * cs, exists)
        first += tl.num_programs(0) * ROWS


@triton.jit
def _posterior(
    mu, log_sigma, mu_bias, log_sigma_bias, state, site, quantiles, cap, row, at, exists,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """μ, log σ and the noise."""
    log_spread = load(log_sigma, at, exists) + per_column(log_sigma_bias, WIDTH, ROWS, COLUMNS)
    return (
        load(mu, at, exists) + per_column(mu_bias, WIDTH, ROWS, COLUMNS),
        tl.where(log_spread > cap, cap, log_spread),
        tl.load(quantiles + ((draws(state, site, row, WIDTH, COLUMNS) + LEVELS // 2) >> NORMAL_SHIFT)),
    )


@kernel
def gaussian(
    rows, sums, out, mu, log_sigma, mu_bias, log_sigma_bias, state, site, quantiles, cap,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first, divergence = first_row(ROWS), tl.zeros((ROWS, COLUMNS), tl.float32)
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        mean, log_spread, noise = _posterior(
            mu, log_sigma, mu_bias, log_sigma_bias, state, site, quantiles, cap, row, at, exists,
            WIDTH, ROWS, COLUMNS,
        )  # fmt: skip
        spread = tl.exp(log_spread)
        store(out, at, mean + spread * noise, exists)
        divergence += tl.where(exists, (mean * mean + spread * spread - 1) * 0.5 - log_spread, 0.0)
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 1, divergence, WIDTH, COLUMNS)


@kernel
def gaussian_backward(
    rows, sums, grad_mu, grad_log_sigma, grad, weight, mu, log_sigma, mu_bias, log_sigma_bias,
    state, site, quantiles, cap, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first = first_row(ROWS)
    to_mu_bias, to_log_sigma_bias = (
        tl.zeros((ROWS, COLUMNS), tl.float32),
        tl.zeros((ROWS, COLUMNS), tl.float32),
    )
    while first < rows:
        row, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        mean, log_spread, noise = _posterior(
            mu, log_sigma, mu_bias, log_sigma_bias, state, site, quantiles, cap, row, at, exists,
            WIDTH, ROWS, COLUMNS,
        )  # fmt: skip
        g, spread, per_element = (
            load(grad, at, exists),
            tl.exp(log_spread),
            tl.where(exists, tl.load(weight), 0.0),
        )
        to_mu, to_log_sigma = g + per_element * mean, g * spread * noise + per_element * (spread * spread - 1)
        store(grad_mu, at, to_mu, exists)
        store(grad_log_sigma, at, to_log_sigma, exists)
        to_mu_bias += to_mu
        to_log_sigma_bias += to_log_sigma
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 2, to_mu_bias, WIDTH, COLUMNS)
    store_sum(sums, 1, 2, to_log_sigma_bias, WIDTH, COLUMNS)
