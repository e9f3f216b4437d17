"""The primitives on torch-scatter. Unlike the other back ends, this one builds an L×d tensor."""

import torch
from torch import Tensor
from torch_scatter import segment_csr

from hypercli.ops.backend import Reduction
from hypercli.ops.incidence import Incidence


def _per_entry(x: Tensor, index: Tensor, heads: int) -> Tensor:
    precise = x.to(torch.promote_types(x.dtype, torch.float32))
    return precise.index_select(0, index).view(len(index), heads, -1)


def spmm(incidence: Incidence, x: Tensor, weight: Tensor, reorder: bool = False) -> Tensor:
    messages = _per_entry(x, incidence.cols, weight.shape[1]) * incidence.ordered(weight, reorder)[:, :, None]
    return segment_reduce(incidence, messages.flatten(1), "sum").to(x.dtype)


def sddmm(incidence: Incidence, left: Tensor, right: Tensor, heads: int) -> Tensor:
    return (_per_entry(left, incidence.rows, heads) * _per_entry(right, incidence.cols, heads)).sum(2)


def segment_reduce(
    incidence: Incidence, values: Tensor, reduction: Reduction, reorder: bool = False
) -> Tensor:
    return segment_csr(incidence.ordered(values, reorder), incidence.offsets.long(), reduce=reduction)
