"""The columns' moments over all rows, and standardising by them. The kernels make no float32 copy of x."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from hypercli.ops.backend import Kernels, kernels_for


def column_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the unbiased variance of each column of [rows, width], in float32 or better."""
    if kernels := kernels_for(x):
        return _Moments.apply(kernels, x.contiguous())
    mean = x.sum(0, dtype=torch.promote_types(x.dtype, torch.float32)) / max(len(x), 1)
    centred = x + -mean  # unlike a difference, a sum has no pass over x in its gradient
    return mean, (centred * centred).sum(0) / max(len(x) - 1, 1)


def rescaled(x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """(x − mean)·scale in the type of x, with a mean and a scale per column."""
    if kernels := kernels_for(x):
        return _Rescale.apply(kernels, x.contiguous(), mean.float(), scale.float())
    return ((x + -mean) * scale).to(x.dtype)


class _Moments(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, x: Tensor) -> tuple[Tensor, Tensor]:
        mean = x.sum(0, dtype=torch.float32) / len(x)
        (squares,) = kernels.by_rows("squared_deviations", x, mean, sums=1)
        ctx.kernels = kernels
        ctx.save_for_backward(x, mean)
        return mean, squares / max(len(x) - 1, 1)

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_variance: Tensor) -> tuple[None, Tensor]:
        x, mean = ctx.saved_tensors
        grad_x, slope = torch.empty_like(x), grad_variance * (2 / max(len(x) - 1, 1))
        ctx.kernels.by_rows("rescale", grad_x, x, mean, slope, grad_mean / len(x))
        return None, grad_x


class _Rescale(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
        out = torch.empty_like(x)
        kernels.by_rows("rescale", out, x, mean, scale, torch.zeros_like(mean))
        ctx.kernels = kernels
        ctx.save_for_backward(x, mean, scale)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        saved = ctx.saved_tensors
        grad_x = torch.empty_like(saved[0])
        grad_mean, grad_scale = ctx.kernels.by_rows(
            "rescale_backward", grad_x, grad.contiguous(), *saved, sums=2
        )
        return None, grad_x, grad_mean, grad_scale
