"""The CPU's back end: loops that Numba compiles to vector code on first use, and keeps on disk."""

from functools import cache, partial

import torch
from torch import Tensor

from hypercli.ops import torch_backend
from hypercli.ops.backend import Reduction
from hypercli.ops.incidence import Incidence
from hypercli.ops.numba_backend import attention, columns, dense, noise, sparse
from hypercli.ops.numba_backend.launch import MAX_BLOCKS, block_count, run_blocks

MAX_DEPTH = 1024  # a head is one unrolled vector
DENSE_SPAN, SPARSE_SPAN = 64, 256  # the most columns in a vector, so that a kernel's stay in registers
_NO_SUMS = torch.zeros(MAX_BLOCKS, 0, 0)
_KERNELS = vars(dense) | vars(attention) | vars(noise) | vars(columns)


def by_rows(kernel: str, out: Tensor, *arguments: object, sums: int = 0) -> Tensor:
    rows, width = out.shape
    blocks = block_count(out.numel())
    partial_sums = torch.zeros(blocks, sums, width) if sums else _NO_SUMS[:blocks]
    run_blocks(
        _KERNELS[kernel],
        [rows * block // blocks for block in range(blocks + 1)],
        partial_sums,
        out,
        *arguments,
        SPAN=_divisor(width, DENSE_SPAN),
    )
    return partial_sums.sum(0) if sums else partial_sums[0]


def by_segments(kernel: str, incidence: Incidence, out: Tensor, *arguments: object) -> None:
    _on_pattern(incidence, 4 * out.shape[1], _KERNELS[kernel])(out, *arguments, HEADS=out.shape[1])


def spmm(incidence: Incidence, x: Tensor, weight: Tensor, reorder: bool = False) -> Tensor:
    (_, width), heads = x.shape, weight.shape[1]
    out = x.new_empty(incidence.shape[0], width)
    _on_pattern(incidence, width, sparse.spmm)(
        out, x, weight, incidence.position_in_transpose, reorder, **_layout(width, heads)
    )
    return out


def sddmm(incidence: Incidence, left: Tensor, right: Tensor, heads: int) -> Tensor:
    if left.shape[1] // heads > MAX_DEPTH:
        return torch_backend.sddmm(incidence, left, right, heads)
    out, width = torch.empty(incidence.num_entries, heads), left.shape[1]
    _on_pattern(incidence, width, sparse.sddmm)(out, left, right, **_layout(width, heads))
    return out


def segment_reduce(
    incidence: Incidence, values: Tensor, reduction: Reduction, reorder: bool = False
) -> Tensor:
    if reduction == "max" or values.dtype != torch.float32:
        return torch_backend.segment_reduce(incidence, values, reduction, reorder)
    width = values.shape[1]
    out = values.new_empty(incidence.shape[0], width)
    _on_pattern(incidence, 4 * width, sparse.segment_sum)(
        out, values.detach(), incidence.position_in_transpose, reorder, SPAN=_divisor(width, DENSE_SPAN)
    )
    return out


@cache
def _divisor(number: int, most: int) -> int:
    return max(each for each in range(1, most + 1) if number % each == 0)


def _layout(width: int, heads: int) -> dict[str, int]:
    """A vector holds some whole heads, or a part of one."""
    depth = width // heads
    part = _divisor(depth, SPARSE_SPAN)
    group = _divisor(heads, SPARSE_SPAN // part) if part == depth else 1
    return {"HEADS": heads, "DEPTH": depth, "SPAN": group * part, "GROUP": group, "PART": part}


def _on_pattern(incidence: Incidence, width: int, kernel: object) -> partial[None]:
    bounds = incidence.derived(_even_blocks, block_count(incidence.num_entries * width // 2))
    return partial(run_blocks, kernel, bounds, None, incidence.offsets, incidence.cols)


def _even_blocks(incidence: Incidence, blocks: int) -> list[int]:
    """Bounds of runs of rows that are about equal in work."""
    work = incidence.offsets + torch.arange(incidence.shape[0] + 1)
    return torch.searchsorted(work, work[-1] * torch.arange(blocks + 1) // blocks).tolist()
