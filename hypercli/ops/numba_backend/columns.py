"""The kernels of `ops.columns`. Each works on the rows first:end, and adds its column totals to `sums`."""

from hypercli.ops.numba_backend.vectors import load, store

SPAN = 0  # the columns in a vector, set when a kernel is compiled; it divides the width


def squared_deviations(first, end, sums, x, mean):
    for i in range(first, end):
        for j in range(0, x.shape[1], SPAN):
            centred = load(x, i, j, SPAN) - load(mean, 0, j, SPAN)
            store(sums, 0, j, load(sums, 0, j, SPAN) + centred * centred)


def rescale(first, end, sums, out, x, mean, scale, shift):
    for i in range(first, end):
        for j in range(0, x.shape[1], SPAN):
            centred = load(x, i, j, SPAN) - load(mean, 0, j, SPAN)
            store(out, i, j, centred * load(scale, 0, j, SPAN) + load(shift, 0, j, SPAN))


def rescale_backward(first, end, sums, grad_x, grad, x, mean, scale):
    for i in range(first, end):
        for j in range(0, x.shape[1], SPAN):
            g, centred = load(grad, i, j, SPAN), load(x, i, j, SPAN) - load(mean, 0, j, SPAN)
            scaled = g * load(scale, 0, j, SPAN)
            store(grad_x, i, j, scaled)
            store(sums, 0, j, load(sums, 0, j, SPAN) - scaled)
            store(sums, 1, j, load(sums, 1, j, SPAN) + g * centred)
