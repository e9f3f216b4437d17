"""The kernels of `ops.attention`, on the rows first:end.

With e = exp(score − the row's largest), a weight is e·g / D, where D = max(Σ e·g, floor·Σ e).
"""

import numpy as np

from hypercli.ops.noise import LEVELS
from hypercli.ops.numba_backend.scalars import HALF, ONE, ZERO, exp, f32, helper, sigmoid, softplus, u32, word

u64 = np.uint64  # an unsigned index needs no check for counting from the end
HEADS = 0  # set when a kernel is compiled


@helper
def _exponentials(e, first, end, offsets, cols, row_scores, col_scores, slope, heads):
    """Write the e of each entry."""
    largest = np.zeros(heads, np.float32)
    for row in range(u64(first), u64(end)):
        for head in range(heads):
            largest[head] = -np.inf
        for entry in range(u64(offsets[row]), u64(offsets[row + 1])):
            for head in range(heads):
                score = row_scores[row, head] + col_scores[u32(cols[entry]), head]
                score = score if score > ZERO else slope * score
                e[entry, head] = score
                largest[head] = score if score > largest[head] else largest[head]
        for entry in range(u64(offsets[row]), u64(offsets[row + 1])):
            for head in range(heads):
                e[entry, head] -= largest[head]
    flat = e[offsets[first] : offsets[end]].ravel()
    for index in range(len(flat)):
        flat[index] = exp(flat[index])


def gated_softmax(first, end, offsets, cols, out, row_scores, col_scores, gates, slope, floor):
    _exponentials(out, first, end, offsets, cols, row_scores, col_scores, slope, HEADS)
    total, opened = np.zeros(HEADS, np.float32), np.zeros(HEADS, np.float32)
    for row in range(u64(first), u64(end)):
        for head in range(HEADS):
            total[head] = opened[head] = ZERO
        for entry in range(u64(offsets[row]), u64(offsets[row + 1])):
            for head in range(HEADS):
                total[head] += out[entry, head]
                opened[head] += out[entry, head] * gates[entry, 0]
        for head in range(HEADS):
            total[head] = ONE / (opened[head] if opened[head] >= floor * total[head] else floor * total[head])
        for entry in range(u64(offsets[row]), u64(offsets[row + 1])):
            for head in range(HEADS):
                out[entry, head] *= gates[entry, 0] * total[head]


def gated_softmax_backward(
    first, end, offsets, cols, grad_scores, grad_rows, grad_gates, grad, row_scores, col_scores, gates,
    slope, floor,
):  # fmt: skip
    _exponentials(grad_scores, first, end, offsets, cols, row_scores, col_scores, slope, HEADS)
    total, opened, along = (
        np.zeros(HEADS, np.float32),
        np.zeros(HEADS, np.float32),
        np.zeros(HEADS, np.float32),
    )
    for row in range(u64(first), u64(end)):
        for head in range(HEADS):
            total[head] = opened[head] = along[head] = grad_rows[row, head] = ZERO
        for entry in range(u64(offsets[row]), u64(offsets[row + 1])):
            for head in range(HEADS):
                e = grad_scores[entry, head]
                total[head] += e
                opened[head] += e * gates[entry, 0]
                along[head] += e * gates[entry, 0] * grad[entry, head]
        # D passes on Σ weight·grad: to the open entries or, at the floor, to all.
        for head in range(HEADS):
            at_floor = opened[head] < floor * total[head]
            total[head] = ONE / (floor * total[head] if at_floor else opened[head])
            through = along[head] * total[head]
            opened[head], along[head] = (ZERO, floor * through) if at_floor else (through, ZERO)
        for entry in range(u64(offsets[row]), u64(offsets[row + 1])):
            gate, to_gate = gates[entry, 0], ZERO
            for head in range(HEADS):
                share, own = grad_scores[entry, head] * total[head], grad[entry, head] - opened[head]
                to_gate += share * own
                is_positive = row_scores[row, head] + col_scores[u32(cols[entry]), head] > ZERO
                g = share * (gate * own - along[head]) * (ONE if is_positive else slope)
                grad_scores[entry, head] = g
                grad_rows[row, head] += g
            grad_gates[entry, 0] = to_gate


@helper
def _soft_gate(logit, start, entry):
    """sigmoid(logit + log(u / (1 − u))), without the logarithm."""
    draw = np.int16(word(start, entry >> 1) >> u32(16 * (entry & 1)))
    u = (f32(draw) + f32((LEVELS + 1) / 2)) / f32(LEVELS)
    return u / (u + (ONE - u) * exp(-logit))


def gates(first, end, sums, out, affinity, random_affinity, state, site, offset):
    start, loss, probability = u32(state[0] + site), ZERO, ZERO
    hard, real, random = (
        out.ravel()[first:end],
        affinity.ravel()[first:end],
        random_affinity.ravel()[first:end],
    )
    for i in range(end - first):
        hard[i] = ONE if _soft_gate(real[i] + offset, start, first + i) > HALF else ZERO
        loss += softplus(-real[i]) + softplus(random[i])
        probability += sigmoid(real[i] + offset)
    sums[0, 0], sums[1, 0] = loss, probability


def gates_backward(
    first, end, sums, grad_affinity, grad_random, grad, grad_sums, affinity, random_affinity,
    state, site, offset,
):  # fmt: skip
    start, grad_loss, grad_probability = u32(state[0] + site), grad_sums[0], grad_sums[1]
    to_real, to_random, upstream = (
        grad_affinity.ravel()[first:end],
        grad_random.ravel()[first:end],
        grad.ravel()[first:end],
    )
    real, random = affinity.ravel()[first:end], random_affinity.ravel()[first:end]
    for i in range(end - first):
        soft, p = _soft_gate(real[i] + offset, start, first + i), sigmoid(real[i] + offset)
        through_gate = upstream[i] * soft * (ONE - soft) + grad_probability * p * (ONE - p)
        to_real[i] = through_gate - grad_loss * sigmoid(-real[i])
        to_random[i] = grad_loss * sigmoid(random[i])
