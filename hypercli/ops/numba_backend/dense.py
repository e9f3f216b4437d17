"""The kernels of `ops.dense`. Each works on the rows first:end, and adds its column totals to `sums`."""

import numpy as np

from hypercli.ops.noise import LEVELS, NORMAL_SHIFT
from hypercli.ops.numba_backend.scalars import (
    HALF,
    KEEP_ALL,
    ONE,
    ZERO,
    draw_row,
    exp,
    f32,
    helper,
    load,
    normal_cdf_and_density,
    row_of_draws,
    store,
)


def activation(first, end, sums, out, x, bias, state, site, threshold, scale, is_gelu):
    width = x.shape[1]
    words, draws = row_of_draws(width)
    for i in range(first, end):
        if threshold > KEEP_ALL:
            draw_row(words, state, site, i)
        if is_gelu:
            for j in range(width):
                v = (load(x, i, j) + bias[j]) * (scale if draws[j] >= np.int16(threshold) else ZERO)
                store(out, i, j, v * normal_cdf_and_density(v)[0])
        else:
            for j in range(width):
                v = (load(x, i, j) + bias[j]) * (scale if draws[j] >= np.int16(threshold) else ZERO)
                store(out, i, j, ZERO if v < ZERO else v)


def activation_backward(first, end, sums, grad_x, grad, saved, bias, state, site, threshold, scale, is_gelu):
    """`saved` is GELU's input, or ReLU's output."""
    width = saved.shape[1]
    words, draws = row_of_draws(width)
    for i in range(first, end):
        if is_gelu:
            draw_row(words, state, site, i)
            for j in range(width):
                kept = scale if draws[j] >= np.int16(threshold) else ZERO
                v = (load(saved, i, j) + bias[j]) * kept
                cdf, density = normal_cdf_and_density(v)
                g = load(grad, i, j) * kept * (cdf + v * density)
                store(grad_x, i, j, g)
                sums[0, j] += g
        else:
            for j in range(width):
                g = load(grad, i, j) * (scale if load(saved, i, j) > ZERO else ZERO)
                store(grad_x, i, j, g)
                sums[0, j] += g


@helper
def _centred_row(row, i, x, bias, plus, has_plus, eps, draws, threshold, scale):
    """Fill `row` with what is normalised, less its mean. Returns 1 / its deviation."""
    width = len(row)
    total = squares = ZERO
    for j in range(width):
        row[j] = (load(x, i, j) + bias[j]) * (scale if draws[j] >= np.int16(threshold) else ZERO)
        if has_plus:
            row[j] += load(plus, i, j)
        total += row[j]
    mean = total / f32(width)
    for j in range(width):
        row[j] -= mean
        squares += row[j] * row[j]
    return ONE / np.sqrt(squares / f32(width) + eps)


def norm(
    first, end, sums, out, x, bias, plus, gain, shift, has_plus, eps, state, site, threshold, scale, rectify
):
    width = x.shape[1]
    row, (words, draws) = np.zeros(width, np.float32), row_of_draws(width)
    early_threshold, early_scale = (KEEP_ALL, ONE) if rectify else (threshold, scale)
    for i in range(first, end):
        if threshold > KEEP_ALL:
            draw_row(words, state, site, i)
        inverse = _centred_row(row, i, x, bias, plus, has_plus, eps, draws, early_threshold, early_scale)
        for j in range(width):
            y = row[j] * inverse * gain[j] + shift[j]
            late = ZERO if (y < ZERO) | (draws[j] < np.int16(threshold)) else scale
            store(out, i, j, y * late if rectify else y)


def norm_backward(
    first, end, sums, grad_x, grad_plus, own_grad_plus, grad, x, bias, plus, gain, shift,
    has_plus, eps, state, site, threshold, scale, rectify,
):  # fmt: skip
    width = x.shape[1]
    row, inner = np.zeros(width, np.float32), np.zeros(width, np.float32)
    words, draws = row_of_draws(width)
    early_threshold, early_scale = (KEEP_ALL, ONE) if rectify else (threshold, scale)
    grad_bias, grad_gain, grad_shift = sums[0], sums[1], sums[2]
    for i in range(first, end):
        if threshold > KEEP_ALL:
            draw_row(words, state, site, i)
        inverse = _centred_row(row, i, x, bias, plus, has_plus, eps, draws, early_threshold, early_scale)
        total = along = ZERO
        for j in range(width):
            unit = row[j] * inverse
            late = ZERO if (unit * gain[j] + shift[j] <= ZERO) | (draws[j] < np.int16(threshold)) else scale
            g = load(grad, i, j) * (late if rectify else ONE)
            grad_gain[j] += g * unit
            grad_shift[j] += g
            inner[j] = g * gain[j]
            total += inner[j]
            along += inner[j] * unit
        total, along = total / f32(width), along * inverse / f32(width)
        for j in range(width):
            inner[j] = (inner[j] - total - row[j] * along) * inverse
            g = inner[j] * (early_scale if draws[j] >= np.int16(early_threshold) else ZERO)
            store(grad_x, i, j, g)
            grad_bias[j] += g
        if own_grad_plus:
            for j in range(width):
                store(grad_plus, i, j, inner[j])


def mix(first, end, sums, out, b, Az, q, c, rate, exchange):
    for i in range(first, end):
        boundary = b[i, 0]
        for j in range(out.shape[1]):
            qj, cj = load(q, i, j), load(c, i, j)
            flux = load(rate, i, j) * qj + load(exchange, i, j) * cj
            store(out, i, j, (ONE - boundary) * (load(Az, i, j) + qj + cj) + boundary * flux)


def mix_backward(
    first, end, sums, grad_Az, grad_q, grad_c, grad_rate, grad_exchange, grad_b, grad,
    b, Az, q, c, rate, exchange,
):  # fmt: skip
    # Several loops, since the compiler gives up on proving that eleven arrays do not overlap.
    width = grad.shape[1]
    for i in range(first, end):
        boundary, total = b[i, 0], ZERO
        for j in range(width):
            flux_gain = (load(rate, i, j) - ONE) * load(q, i, j) + (load(exchange, i, j) - ONE) * load(
                c, i, j
            )
            total += load(grad, i, j) * (flux_gain - load(Az, i, j))
            store(grad_Az, i, j, load(grad, i, j) * (ONE - boundary))
        grad_b[i, 0] = total
        _product_backward(i, boundary, grad, q, rate, grad_q, grad_rate)
        _product_backward(i, boundary, grad, c, exchange, grad_c, grad_exchange)


@helper
def _product_backward(i, boundary, grad, term, factor, grad_term, grad_factor):
    for j in range(grad.shape[1]):
        g = load(grad, i, j)
        store(grad_term, i, j, g * (ONE - boundary + boundary * load(factor, i, j)))
        store(grad_factor, i, j, g * boundary * load(term, i, j))


@helper
def _normal_row(noise, words, draws, state, site, i, quantiles):
    draw_row(words, state, site, i)
    for j in range(len(noise)):
        noise[j] = quantiles[np.uint64(draws[j] + LEVELS // 2) >> np.uint64(NORMAL_SHIFT)]


def gaussian(first, end, sums, out, mu, log_sigma, mu_bias, log_sigma_bias, state, site, quantiles, cap):
    width = out.shape[1]
    noise, (words, draws) = np.zeros(width, np.float32), row_of_draws(width)
    for i in range(first, end):
        _normal_row(noise, words, draws, state, site, i, quantiles)
        for j in range(width):
            mean, log_spread = load(mu, i, j) + mu_bias[j], load(log_sigma, i, j) + log_sigma_bias[j]
            log_spread = cap if log_spread > cap else log_spread
            spread = exp(log_spread)
            store(out, i, j, mean + spread * noise[j])
            sums[0, j] += (mean * mean + spread * spread - ONE) * HALF - log_spread


def gaussian_backward(
    first, end, sums, grad_mu, grad_log_sigma, grad, weight, mu, log_sigma, mu_bias, log_sigma_bias,
    state, site, quantiles, cap,
):  # fmt: skip
    width, per_element = grad.shape[1], weight[0]
    noise, (words, draws) = np.zeros(width, np.float32), row_of_draws(width)
    for i in range(first, end):
        _normal_row(noise, words, draws, state, site, i, quantiles)
        for j in range(width):
            g = load(grad, i, j) + per_element * (load(mu, i, j) + mu_bias[j])
            store(grad_mu, i, j, g)
            sums[0, j] += g
        for j in range(width):
            log_spread = load(log_sigma, i, j) + log_sigma_bias[j]
            spread = exp(cap if log_spread > cap else log_spread)
            g = load(grad, i, j) * spread * noise[j] + per_element * (spread * spread - ONE)
            store(grad_log_sigma, i, j, g)
            sums[1, j] += g
