"""The sparse primitives on the rows first:end. A vector holds SPAN columns, of GROUP heads."""

from hypercli.ops.numba_backend.scalars import ZERO, u32
from hypercli.ops.numba_backend.vectors import filled, load, prefetch, repeated, store, total

HEADS = DEPTH = SPAN = GROUP = PART = 0  # set when a kernel is compiled; SPAN = GROUP · PART
AHEAD = 8  # entries; their rows lie anywhere in memory, so the processor cannot guess them


def spmm(first, end, offsets, cols, out, x, weight, positions, reorder):
    last = len(cols) - 1
    for row in range(first, end):
        for start in range(0, HEADS * DEPTH, SPAN):
            sums = filled(ZERO, SPAN)
            for entry in range(offsets[u32(row)], offsets[u32(row + 1)]):
                later, place = u32(min(entry + AHEAD, last)), entry
                prefetch(x, cols[later], start, SPAN)
                if reorder:
                    place = positions[u32(entry)]
                    prefetch(weight, positions[later], 0, 1)
                factors = repeated(load(weight, place, start // DEPTH, GROUP), PART)
                sums += factors * load(x, cols[u32(entry)], start, SPAN)
            store(out, row, start, sums)


def segment_sum(first, end, offsets, cols, out, values, positions, reorder):
    last = len(cols) - 1
    for row in range(first, end):
        for start in range(0, values.shape[1], SPAN):
            sums = filled(ZERO, SPAN)
            for entry in range(offsets[u32(row)], offsets[u32(row + 1)]):
                if reorder:
                    prefetch(values, positions[u32(min(entry + 4 * AHEAD, last))], start, SPAN)
                sums += load(values, positions[u32(entry)] if reorder else entry, start, SPAN)
            store(out, row, start, sums)


def sddmm(first, end, offsets, cols, out, left, right):
    last = len(cols) - 1
    for row in range(first, end):
        for entry in range(offsets[u32(row)], offsets[u32(row + 1)]):
            later, col = cols[u32(min(entry + AHEAD, last))], cols[u32(entry)]
            for start in range(0, HEADS * DEPTH, SPAN):
                prefetch(right, later, start, SPAN)
            for head in range(HEADS):
                products = load(left, row, head * DEPTH, DEPTH) * load(right, col, head * DEPTH, DEPTH)
                out[u32(entry), head] = total(products)
