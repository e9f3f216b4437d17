"""The sparse primitives.

Rows range from two entries to many thousands. In a reduction, short rows of like length share a program. A
long row has a program of its own, which spreads the entries over its threads. A row of more than PIECE
entries is cut into equal pieces that leave a partial result each, and the same kernel then reduces those.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from hypercli.ops.backend import Reduction
from hypercli.ops.incidence import Incidence, upload
from hypercli.ops.triton_backend.tiles import kernel

SHORT = 32  # the most entries of a row that shares its program
PIECE = 512
UNROLL = 4  # independent loads in flight per thread
TILE = 1024  # accumulators per program
WARPS = 4
SLAB = 128  # all rows finish this many columns before the next, so that what they gather stays in the cache


@kernel
def reduce_kernel(
    x, cols, weight, positions, starts, lengths, slots, out, partials, num_pieces, num_long, reorder,
    HEADS: tl.constexpr, DEPTH: tl.constexpr, GATHER: tl.constexpr, MAXIMUM: tl.constexpr,
    WALKS: tl.constexpr, LANES: tl.constexpr, COLUMNS: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """The tile has a row for each of LANES heads of each of WALKS walks over entries, so that a thread loads
    one index and one weight per vector. The walks take a short piece each, or turns in a long one."""
    WIDTH: tl.constexpr = HEADS * DEPTH
    BLOCKS: tl.constexpr = (DEPTH + COLUMNS - 1) // COLUMNS
    program, walk = tl.program_id(0), tl.arange(0, WALKS * LANES) // LANES
    is_long = program < num_long
    first = tl.where(is_long, program, num_long + (program - num_long) * WALKS)
    turn, stride = tl.where(is_long, walk, 0), tl.where(is_long, WALKS, 1)
    piece, head = (
        first + walk - turn,
        tl.program_id(1) // BLOCKS * LANES + tl.arange(0, WALKS * LANES) % LANES,
    )
    within = tl.program_id(1) % BLOCKS * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    column, is_piece = head[:, None] * DEPTH + within, (piece < num_pieces) & (head < HEADS)
    start, length = tl.load(starts + piece, is_piece, 0), tl.load(lengths + piece, is_piece, 0)
    slot = tl.load(slots + piece, is_piece, 0).to(tl.int64)[:, None]
    neutral: tl.constexpr = -3.0e38 if MAXIMUM else 0.0
    total = tl.full((WALKS * LANES, COLUMNS), neutral, tl.float32)

    step, longest = 0, tl.load(lengths + first)
    while step < longest:
        for ahead in tl.static_range(UNROLL):
            index = step + ahead * stride + turn
            entry, live = start + index, index < length
            moved = live & (reorder != 0)
            place = tl.where(moved, tl.load(positions + entry, moved, 0), entry).to(tl.int64)
            source = tl.load(cols + entry, live, 0).to(tl.int64) if GATHER else place
            mask = live[:, None] & (within < DEPTH)
            value = tl.load(x + source[:, None] * WIDTH + column, mask, neutral).to(tl.float32)
            if GATHER:
                value *= tl.load(weight + place * HEADS + head, live, 0.0)[:, None]
            total = tl.maximum(total, value) if MAXIMUM else total + value
        step += UNROLL * stride

    mask = (is_piece & (turn == 0))[:, None] & (within < DEPTH)
    if is_long:
        walks = tl.reshape(total, (WALKS, LANES, COLUMNS))
        joined = tl.max(walks, 0, keep_dims=True) if MAXIMUM else tl.sum(walks, 0, keep_dims=True)
        total = tl.reshape(tl.broadcast_to(joined, (WALKS, LANES, COLUMNS)), (WALKS * LANES, COLUMNS))
        tl.store(partials + (-1 - slot) * WIDTH + column, total, mask & (slot < 0))
    tl.store(out + slot * WIDTH + column, total.to(out.dtype.element_ty), mask & (slot >= 0))


@kernel
def sddmm_kernel(
    left, right, rows, cols, out, num_entries,
    DEPTH: tl.constexpr, HEADS: tl.constexpr, DOTS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    dot = tl.program_id(0).to(tl.int64) * DOTS + tl.arange(0, DOTS)
    entry, head = dot // HEADS, dot % HEADS
    live = entry < num_entries
    left_start = (tl.load(rows + entry, live, 0).to(tl.int64) * HEADS + head) * DEPTH
    right_start = (tl.load(cols + entry, live, 0).to(tl.int64) * HEADS + head) * DEPTH
    total = tl.zeros((DOTS, COLUMNS), tl.float32)
    for first in tl.static_range(0, DEPTH, COLUMNS):
        column = first + tl.arange(0, COLUMNS)[None, :]
        mask = live[:, None] & (column < DEPTH)
        a = tl.load(left + left_start[:, None] + column, mask, 0.0).to(tl.float32)
        b = tl.load(right + right_start[:, None] + column, mask, 0.0).to(tl.float32)
        total += a * b
    tl.store(out + dot, tl.sum(total, 1), live)


class Pass(NamedTuple):
    """The pieces of one launch, longest first."""

    starts: Tensor
    lengths: Tensor
    slots: Tensor  # the output row, or -1 - k for the k-th partial result
    num_long: int
    num_partials: int


def plan_passes(incidence: Incidence) -> list[Pass]:
    lengths = incidence.host_counts.long()
    rows = torch.arange(len(lengths))
    passes = []
    while len(rows):
        pieces = ((lengths + PIECE - 1) // PIECE).clamp(min=1)  # an empty row is written too
        owner = torch.repeat_interleave(pieces)
        index = torch.arange(len(owner)) - (pieces.cumsum(0) - pieces)[owner]
        skipped, reached = (each * lengths[owner] // pieces[owner] for each in (index, index + 1))
        starts, piece_lengths = (lengths.cumsum(0) - lengths)[owner] + skipped, reached - skipped
        is_partial = pieces[owner] > 1
        slots = torch.where(is_partial, -is_partial.cumsum(0), rows[owner])
        order = piece_lengths.argsort(descending=True, stable=True)
        tables = upload([starts[order], piece_lengths[order], slots[order]], incidence.rows.device)
        passes.append(Pass._make([*tables, int((piece_lengths > SHORT).sum()), int(is_partial.sum())]))
        rows, lengths = rows[pieces > 1], pieces[pieces > 1]
    return passes


def reduce_constants(depth: int, heads: int) -> dict[str, Any]:
    columns = min(triton.next_power_of_2(depth), SLAB)
    lanes = min(triton.next_power_of_2(heads), SLAB // columns)
    # Triton passes a load through shared memory unless it has fewer elements than there are threads.
    walks = max(min(TILE // columns, 16 * WARPS) // lanes, 1)
    return {"HEADS": heads, "DEPTH": depth, "WALKS": walks, "LANES": lanes, "COLUMNS": columns}


def sddmm_constants(depth: int, heads: int) -> dict[str, Any]:
    columns = min(triton.next_power_of_2(depth), 128)
    return {"DEPTH": depth, "HEADS": heads, "DOTS": 2 * TILE // columns, "COLUMNS": columns}


def _reduce(incidence: Incidence, x: Tensor, weight: Tensor | None, maximum: bool, reorder: bool) -> Tensor:
    width = x.shape[1]
    out = x.new_empty(incidence.shape[0], width)
    for starts, lengths, slots, num_long, num_partials in incidence.derived(plan_passes):
        partials = x.new_empty(max(num_partials, 1), width, dtype=torch.float32)
        heads = 1 if weight is None else weight.shape[1]
        sizes = reduce_constants(width // heads, heads)
        slabs = triton.cdiv(heads, sizes["LANES"]) * triton.cdiv(sizes["DEPTH"], sizes["COLUMNS"])
        reduce_kernel[num_long + triton.cdiv(len(slots) - num_long, sizes["WALKS"]), slabs](
            x, incidence.cols, weight, incidence.position_in_transpose, starts, lengths, slots, out, partials,
            len(slots), num_long, int(reorder), GATHER=weight is not None, MAXIMUM=maximum, **sizes,
            UNROLL=UNROLL, num_warps=WARPS,
        )  # fmt: skip
        x, weight, reorder = partials, None, False
    return out


def spmm(incidence: Incidence, x: Tensor, weight: Tensor, reorder: bool = False) -> Tensor:
    return _reduce(incidence, x, weight, False, reorder)


def segment_reduce(
    incidence: Incidence, values: Tensor, reduction: Reduction, reorder: bool = False
) -> Tensor:
    return _reduce(incidence, values, None, reduction == "max", reorder)


def sddmm(incidence: Incidence, left: Tensor, right: Tensor, heads: int) -> Tensor:
    out = left.new_empty(incidence.num_entries, heads, dtype=torch.float32)
    constants = sddmm_constants(left.shape[1] // heads, heads)
    grid = (triton.cdiv(out.numel(), constants["DOTS"]),)
    sddmm_kernel[grid](left, right, incidence.rows, incidence.cols, out, incidence.num_entries, **constants)
    return out
