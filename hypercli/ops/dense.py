"""What happens between two matrix products, each as one pass over [rows, width].

Every operator is defined here in plain torch. Where the back end has kernels, those run instead: they
keep nothing but their inputs for the backward pass, and leave bfloat16 activations in bfloat16.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import Function

from hypercli.ops.backend import Kernels, kernels_for
from hypercli.ops.noise import Dropout, Key, Mask, mask_of, next_key, normal, normal_quantiles

MAX_LOG_SIGMA = 5.0  # or σ² overflows at high learning rates


class Affine(NamedTuple):
    """product + bias, left for the next operator to add."""

    product: Tensor  # [rows, width]
    bias: Tensor  # [width]

    def value(self) -> Tensor:
        return self.product + self.bias.to(self.product.dtype)


def affine(linear: nn.Module, z: Tensor) -> Affine:
    assert isinstance(linear, nn.Linear)
    return Affine(F.linear(z, linear.weight), linear.bias)


def gelu(x: Affine, dropout: Dropout | None = None) -> Tensor:
    """GELU(Dropout(x))"""
    return _activated(x, dropout, is_gelu=True)


def relu(x: Affine, dropout: Dropout | None = None) -> Tensor:
    """Dropout(ReLU(x)), which equals ReLU(Dropout(x))."""
    return _activated(x, dropout, is_gelu=False)


def layer_norm(
    norm: nn.LayerNorm,
    x: Affine | Tensor,
    plus: Tensor | None = None,
    dropout: Dropout | None = None,
    rectify: bool = False,
) -> Tensor:
    """LayerNorm(Dropout(x) + plus) or, with `rectify`, Dropout(ReLU(LayerNorm(x + plus)))."""
    if isinstance(x, Tensor):
        x = Affine(x, x.new_zeros(x.shape[1], dtype=norm.weight.dtype))
    mask = mask_of(dropout, x.product.device)
    if kernels := kernels_for(x.product):
        plus = x.product.new_empty(0, len(x.bias)) if plus is None else plus
        product, plus = _alike(x.product, plus)
        return _Norm.apply(
            kernels, product, x.bias.float(), plus, norm.weight, norm.bias, norm.eps, mask, rectify
        )
    total = x.value() if rectify else mask(x.value())
    normalised = norm(total if plus is None else total + plus).to(total.dtype)
    return mask(normalised.relu()) if rectify else normalised


def robin_mix(b: Tensor, Az: Tensor, q: Tensor, c: Tensor, rate: Tensor, exchange: Tensor) -> Tensor:
    """(1 − b)·(Az + q + c) + b·(rate·q + exchange·c), with b: [rows, 1]."""
    if kernels := kernels_for(Az):
        return _Mix.apply(kernels, b.float().contiguous(), *_alike(Az, q, c, rate, exchange))
    return ((1 - b) * (Az + q + c) + b * (rate * q + exchange * c)).to(Az.dtype)


def sample_gaussian(mu: Affine, log_sigma: Affine) -> tuple[Tensor, Tensor]:
    """μ + σ·noise, and the mean over all elements of KL(N(μ, σ²) ‖ N(0, 1)) = (μ² + σ² − 1)/2 − log σ.

    log σ is capped. Its gradient passes the cap, so that the KL term can pull it back.
    """
    key = next_key(mu.product.device)
    if kernels := kernels_for(mu.product):
        products = _alike(mu.product, log_sigma.product)
        return _Gaussian.apply(kernels, key, *products, mu.bias.float(), log_sigma.bias.float())
    precise = torch.promote_types(mu.product.dtype, torch.float32)
    mean, log_spread = mu.value().to(precise), log_sigma.value().to(precise)
    log_spread = log_spread - (log_spread.detach() - MAX_LOG_SIGMA).relu()
    spread = log_spread.exp()
    divergence = ((mean.square() + spread.square() - 1) / 2 - log_spread).sum() / max(mean.numel(), 1)
    return (mean + spread * normal(key, *mean.shape)).to(mu.product.dtype), divergence


def _activated(x: Affine, dropout: Dropout | None, is_gelu: bool) -> Tensor:
    mask = mask_of(dropout, x.product.device)
    if kernels := kernels_for(x.product):
        return _Activation.apply(kernels, x.product.contiguous(), x.bias.float(), mask, is_gelu)
    return (F.gelu if is_gelu else F.relu)(mask(x.value()))


def _alike(*tensors: Tensor) -> list[Tensor]:
    return [tensor.to(tensors[0].dtype).contiguous() for tensor in tensors]


class _Activation(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, x: Tensor, bias: Tensor, mask: Mask, is_gelu: bool) -> Tensor:
        out = torch.empty_like(x)
        ctx.kernels, ctx.settings = kernels, (*mask, is_gelu)
        kernels.by_rows("activation", out, x, bias, *ctx.settings)
        ctx.save_for_backward(x if is_gelu else out, bias)  # the next product keeps `out` anyway
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved, bias = ctx.saved_tensors
        grad_x = torch.empty_like(saved)
        (grad_bias,) = ctx.kernels.by_rows(
            "activation_backward", grad_x, grad.contiguous(), saved, bias, *ctx.settings, sums=1
        )
        return None, grad_x, grad_bias, None, None


class _Norm(Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: Kernels, x: Tensor, bias: Tensor, plus: Tensor, gain: Tensor, shift: Tensor,
        eps: float, mask: Mask, rectify: bool,
    ) -> Tensor:  # fmt: skip
        out = torch.empty_like(x)
        ctx.kernels, ctx.settings = kernels, (len(plus) > 0, eps, *mask, rectify)
        ctx.same_gradient = rectify or mask.scale == 1 or not len(plus)
        kernels.by_rows("norm", out, x, bias, plus, gain, shift, *ctx.settings)
        ctx.save_for_backward(x, bias, plus, gain, shift)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, bias, plus, gain, shift = ctx.saved_tensors
        grad_x = torch.empty_like(x)
        grad_plus = grad_x if ctx.same_gradient else torch.empty_like(x)
        grad_bias, grad_gain, grad_shift = ctx.kernels.by_rows(
            "norm_backward", grad_x, grad_plus, not ctx.same_gradient, grad.contiguous(),
            x, bias, plus, gain, shift, *ctx.settings, sums=3,
        )  # fmt: skip
        return (
            None,
            grad_x,
            grad_bias,
            grad_plus if len(plus) else None,
            grad_gain,
            grad_shift,
            None,
            None,
            None,
        )


class _Mix(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, b: Tensor, *terms: Tensor) -> Tensor:
        out = torch.empty_like(terms[0])
        kernels.by_rows("mix", out, b, *terms)
        ctx.kernels = kernels
        ctx.save_for_backward(b, *terms)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        grad_b, *grad_terms = map(torch.empty_like, saved)
        ctx.kernels.by_rows("mix_backward", *grad_terms, grad_b, grad.contiguous(), *saved)
        return None, grad_b, *grad_terms


class _Gaussian(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, key: Key, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        out = torch.empty_like(inputs[0])
        ctx.kernels, ctx.settings = kernels, (*key, normal_quantiles(out.device), MAX_LOG_SIGMA)
        (divergence,) = kernels.by_rows("gaussian", out, *inputs, *ctx.settings, sums=1)
        ctx.save_for_backward(*inputs)
        return out, divergence.sum() / out.numel()

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_divergence: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        grads = torch.empty_like(grad, memory_format=torch.contiguous_format), torch.empty_like(inputs[1])
        weight = (grad_divergence / grad.numel()).view(1)
        grad_biases = ctx.kernels.by_rows(
            "gaussian_backward", *grads, grad.contiguous(), weight, *inputs, *ctx.settings, sums=2
        )
        return None, None, *grads, *grad_biases
