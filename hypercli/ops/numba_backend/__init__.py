"""The CPU's back end: loops that Numba compiles to vector code on first use, and keeps on disk."""

from functools import partial

import torch
from torch import Tensor

from hypercli.ops import torch_backend
from hypercli.ops.incidence import Incidence
from hypercli.ops.numba_backend import attention, dense, sparse
from hypercli.ops.numba_backend.launch import block_count, run_blocks
from hypercli.ops.torch_backend import segment_reduce as segment_reduce

MAX_DEPTH = 1024  # a head is one unrolled vector
_KERNELS = vars(dense) | vars(attention)


def by_rows(kernel: str, out: Tensor, *arguments: object, sums: int = 0) -> Tensor:
    rows, width = out.shape
    blocks = block_count(out.numel())
    partial_sums = torch.zeros(blocks, sums, width)
    run_blocks(
        _KERNELS[kernel],
        [rows * block // blocks for block in range(blocks + 1)],
        partial_sums,
        out,
        *arguments,
    )
    return partial_sums.sum(0)


def by_segments(kernel: str, incidence: Incidence, out: Tensor, *arguments: object) -> None:
    _on_pattern(incidence, 4 * out.shape[1], _KERNELS[kernel])(out, *arguments, HEADS=out.shape[1])


def spmm(incidence: Incidence, x: Tensor, weight: Tensor, reorder: bool = False) -> Tensor:
    (_, width), heads = x.shape, weight.shape[1]
    # torch's own kernel is as fast on one head, but would round the weights to the type of x.
    if (heads == 1 and x.dtype == torch.float32) or width // heads > MAX_DEPTH:
        return torch_backend.spmm(incidence, x, weight, reorder)
    out = x.new_empty(incidence.shape[0], width)
    _on_pattern(incidence, width, sparse.spmm)(
        out, x, weight, incidence.position_in_transpose, reorder, HEADS=heads, DEPTH=width // heads
    )
    return out


def sddmm(incidence: Incidence, left: Tensor, right: Tensor, heads: int) -> Tensor:
    if left.shape[1] // heads > MAX_DEPTH:
        return torch_backend.sddmm(incidence, left, right, heads)
    out, width = torch.empty(incidence.num_entries, heads), left.shape[1]
    _on_pattern(incidence, width, sparse.sddmm)(out, left, right, HEADS=heads, DEPTH=width // heads)
    return out


def _on_pattern(incidence: Incidence, width: int, kernel: object) -> partial[None]:
    bounds = incidence.derived(_even_blocks, block_count(incidence.num_entries * width // 2))
    return partial(run_blocks, kernel, bounds, None, incidence.offsets, incidence.cols)


def _even_blocks(incidence: Incidence, blocks: int) -> list[int]:
    """Bounds of runs of rows that are about equal in work."""
    work = incidence.offsets + torch.arange(incidence.shape[0] + 1)
    return torch.searchsorted(work, work[-1] * torch.arange(blocks + 1) // blocks).tolist()
