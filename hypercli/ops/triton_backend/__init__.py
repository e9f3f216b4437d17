"""The GPU's back end: Triton kernels with no atomics, so that results repeat bit for bit."""

import torch
import triton
from torch import Tensor

from hypercli.ops.incidence import Incidence, upload
from hypercli.ops.triton_backend import attention, columns, dense, noise
from hypercli.ops.triton_backend.sparse import sddmm as sddmm
from hypercli.ops.triton_backend.sparse import segment_reduce as segment_reduce
from hypercli.ops.triton_backend.sparse import spmm as spmm

ROW_TILE = 1024  # elements per program: 16 bytes of bfloat16 for each thread
MAX_PROGRAMS = 1024  # of a kernel that leaves column totals; they fill the largest GPU several times
ROW_WARPS = 4
SEGMENT_TILE = 512
SHORT_ROW = 32

_KERNELS = vars(dense) | vars(attention) | vars(noise) | vars(columns)


def by_rows(kernel: str, out: Tensor, *arguments: object, sums: int = 0) -> Tensor:
    rows, width = out.shape
    padded = triton.next_power_of_2(width)
    per_tile = max(ROW_TILE // padded, 1)
    programs = min(triton.cdiv(rows, per_tile), MAX_PROGRAMS if sums else 2**20)
    partial_sums = out.new_empty(programs, sums, width, dtype=torch.float32)
    _KERNELS[kernel][(programs,)](
        rows, partial_sums, out, *arguments,
        WIDTH=width, ROWS=per_tile, COLUMNS=padded, num_warps=max(padded // 512, ROW_WARPS),
    )  # fmt: skip
    return partial_sums.sum(0) if sums else partial_sums


def by_segments(kernel: str, incidence: Incidence, out: Tensor, *arguments: object) -> None:
    """A long row has a program of its own. Short rows of like length share one."""
    lanes = triton.next_power_of_2(out.shape[1])
    slots = max(SEGMENT_TILE // lanes, 4)
    for rows, per_program in zip(incidence.derived(long_and_short_rows), (1, slots // 4), strict=True):
        if len(rows):
            _KERNELS[kernel][(triton.cdiv(len(rows), per_program),)](
                len(rows), rows, incidence.offsets, incidence.cols, out, *arguments,
                HEADS=out.shape[1], LANES=lanes, ROWS=per_program, ENTRIES=slots // per_program,
            )  # fmt: skip


def long_and_short_rows(incidence: Incidence) -> list[Tensor]:
    """Each longest first."""
    degree, rows = incidence.host_counts.sort(descending=True, stable=True)
    return upload([rows[degree > SHORT_ROW], rows[degree <= SHORT_ROW]], incidence.rows.device)
