"""The kernels of `ops.attention`.

With e = exp(score − the row's largest), a weight is e·g / D, where D = max(Σ e·g, floor·Σ e). A program
walks its rows twice in tiles of [ROWS, ENTRIES, LANES]: for the sums, then for the results.
"""

import triton
import triton.language as tl

from hypercli.ops.triton_backend.tiles import LEVELS, draw, first_row, kernel, load, store, store_sum, tile

LOWEST = tl.constexpr(-1.0e30)


@triton.jit
def _own_rows(rows, order, offsets, row_scores, HEADS: tl.constexpr, LANES: tl.constexpr, ROWS: tl.constexpr):
    """Their place in [rows, HEADS] and whether it exists, their scores, first entries and lengths."""
    index = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None, None]
    head, is_row = tl.arange(0, LANES)[None, None, :], index < rows
    row = tl.load(order + index, is_row, 0).to(tl.int64)
    start = tl.load(offsets + row, is_row, 0)
    at, exists = row * HEADS + head, is_row & (head < HEADS)
    return (
        at,
        exists,
        load(row_scores, at, exists),
        start.to(tl.int64),
        tl.load(offsets + row + 1, is_row, 0) - start,
    )


@triton.jit
def _entries(
    step, start, length, own_scores, cols, col_scores, gates, slope,
    HEADS: tl.constexpr, LANES: tl.constexpr, ENTRIES: tl.constexpr,
):  # fmt: skip
    """A tile's entries and which exist, the same for [L, HEADS], its scores and its gates."""
    within, head = step + tl.arange(0, ENTRIES)[None, :, None], tl.arange(0, LANES)[None, None, :]
    entry, is_entry = start + within, within < length
    exists = is_entry & (head < HEADS)
    score = own_scores + load(
        col_scores, tl.load(cols + entry, is_entry, 0).to(tl.int64) * HEADS + head, exists
    )
    score = tl.where(exists, tl.where(score > 0, score, slope * score), LOWEST)
    return entry, is_entry, entry * HEADS + head, exists, score, load(gates, entry, is_entry)


@triton.jit
def _row_sums(
    start, length, own_scores, cols, col_scores, gates, slope, floor, grad,
    HEADS: tl.constexpr, LANES: tl.constexpr, ROWS: tl.constexpr, ENTRIES: tl.constexpr,
):  # fmt: skip
    """The largest score, 1 / D, whether D is at the floor, and Σ weight·grad.

    Each slot of the tile keeps sums relative to its own largest score, so the loop needs no reduction.
    """
    largest = tl.full((ROWS, ENTRIES, LANES), LOWEST, tl.float32)
    total, opened, along = tl.zeros_like(largest), tl.zeros_like(largest), tl.zeros_like(largest)
    step, longest = 0, tl.max(length)
    while step < longest:
        _, _, at, exists, score, gate = _entries(
            step, start, length, own_scores, cols, col_scores, gates, slope, HEADS, LANES, ENTRIES
        )
        new_largest = tl.maximum(largest, score)
        shrink, e = tl.exp(largest - new_largest), tl.exp(score - new_largest)
        largest, total, opened = new_largest, total * shrink + e, opened * shrink + e * gate
        if grad is not None:
            along = along * shrink + e * gate * load(grad, at, exists)
        step += ENTRIES
    of_row = tl.max(largest, 1)[:, None, :]
    shrink = tl.exp(largest - of_row)
    least, open_sum = floor * tl.sum(total * shrink, 1)[:, None, :], tl.sum(opened * shrink, 1)[:, None, :]
    inverse = 1 / tl.maximum(tl.maximum(open_sum, least), 1.0e-30)
    return of_row, inverse, open_sum < least, tl.sum(along * shrink, 1)[:, None, :] * inverse


@kernel
def gated_softmax(
    rows, order, offsets, cols, out, row_scores, col_scores, gates, slope, floor,
    HEADS: tl.constexpr, LANES: tl.constexpr, ROWS: tl.constexpr, ENTRIES: tl.constexpr,
):  # fmt: skip
    _row_at, _is_row, own_scores, start, length = _own_rows(
        rows, order, offsets, row_scores, HEADS, LANES, ROWS
    )
    largest, inverse, _at_floor, _through = _row_sums(
        start, length, own_scores, cols, col_scores, gates, slope, floor, None, HEADS, LANES, ROWS, ENTRIES
    )
    step, longest = 0, tl.max(length)
    while step < longest:
        _, _, at, exists, score, gate = _entries(
            step, start, length, own_scores, cols, col_scores, gates, slope, HEADS, LANES, ENTRIES
        )
        store(out, at, tl.exp(score - largest) * gate * inverse, exists)
        step += ENTRIES


@kernel
def gated_softmax_backward(
    rows, order, offsets, cols, grad_scores, grad_rows, grad_gates, grad, row_scores, col_scores, gates,
    slope, floor, HEADS: tl.constexpr, LANES: tl.constexpr, ROWS: tl.constexpr, ENTRIES: tl.constexpr,
):  # fmt: skip
    row_at, is_row, own_scores, start, length = _own_rows(
        rows, order, offsets, row_scores, HEADS, LANES, ROWS
    )
    largest, inverse, at_floor, through = _row_sums(
        start, length, own_scores, cols, col_scores, gates, slope, floor, grad, HEADS, LANES, ROWS, ENTRIES
    )
    # D passes on Σ weight·grad: to the open entries or, at the floor, to all.
    to_open, to_all = tl.where(at_floor, 0.0, through), tl.where(at_floor, floor * through, 0.0)
    to_row = tl.zeros((ROWS, ENTRIES, LANES), tl.float32)
    step, longest = 0, tl.max(length)
    while step < longest:
        entry, is_entry, at, exists, score, gate = _entries(
            step, start, length, own_scores, cols, col_scores, gates, slope, HEADS, LANES, ENTRIES
        )
        share, own = (
            tl.where(exists, tl.exp(score - largest) * inverse, 0.0),
            load(grad, at, exists) - to_open,
        )
        store(grad_gates, entry, tl.sum(share * own, 2)[:, :, None], is_entry)
        g = share * (gate * own - to_all) * tl.where(score > 0, 1.0, slope)
        store(grad_scores, at, g, exists)
        to_row += g
        step += ENTRIES
    store(grad_rows, row_at, tl.sum(to_row, 1)[:, None, :], is_row)


@triton.jit
def _soft_gate(logit, state, site, entry):
    u = (draw(state, site, entry >> 1, entry & 1).to(tl.float32) + (LEVELS + 1) / 2) / LEVELS
    return tl.sigmoid(logit + tl.log(u / (1 - u)))


@triton.jit
def _softplus(x):
    return tl.where(x < 0, 0.0, x) + tl.log(1 + tl.exp(-tl.abs(x)))


@kernel
def gates(
    rows, sums, out, affinity, random_affinity, state, site, offset,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first, loss, probability = (
        first_row(ROWS),
        tl.zeros((ROWS, 1), tl.float32),
        tl.zeros((ROWS, 1), tl.float32),
    )
    while first < rows:
        entry, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        real = load(affinity, at, exists)
        store(out, at, tl.where(_soft_gate(real + offset, state, site, entry) > 0.5, 1.0, 0.0), exists)
        loss += tl.where(exists, _softplus(-real) + _softplus(load(random_affinity, at, exists)), 0.0)
        probability += tl.where(exists, tl.sigmoid(real + offset), 0.0)
        first += tl.num_programs(0) * ROWS
    store_sum(sums, 0, 2, loss, WIDTH, COLUMNS)
    store_sum(sums, 1, 2, probability, WIDTH, COLUMNS)


@kernel
def gates_backward(
    rows, sums, grad_affinity, grad_random, grad, grad_sums, affinity, random_affinity, state, site, offset,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    first, grad_loss, grad_probability = first_row(ROWS), tl.load(grad_sums), tl.load(grad_sums + 1)
    while first < rows:
        entry, at, exists = tile(first, rows, WIDTH, ROWS, COLUMNS)
        real = load(affinity, at, exists)
        soft, p = _soft_gate(real + offset, state, site, entry), tl.sigmoid(real + offset)
        through_gate = load(grad, at, exists) * soft * (1 - soft) + grad_probability * p * (1 - p)
        store(grad_affinity, at, through_gate - grad_loss * tl.sigmoid(-real), exists)
        store(grad_random, at, grad_loss * tl.sigmoid(load(random_affinity, at, exists)), exists)
        first += tl.num_programs(0) * ROWS
