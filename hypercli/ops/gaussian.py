"""A Gaussian sample with its KL divergence, in a third of the passes that autograd would take."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

MAX_LOG_SIGMA = 5.0  # or σ² overflows at high learning rates


def sample_gaussian(mu: Tensor, log_sigma: Tensor) -> tuple[Tensor, Tensor]:
    """μ + σ·noise, and the mean over all elements of KL(N(μ, σ²) ‖ N(0, 1)) = (μ² + σ² − 1)/2 − log σ.

    log σ is capped. Its gradient passes the cap, so that the KL term can pull it back.
    """
    return _Sample.apply(mu, log_sigma)


class _Sample(Function):
    @staticmethod
    def forward(ctx: Any, mu: Tensor, log_sigma: Tensor) -> tuple[Tensor, Tensor]:
        precise = torch.promote_types(mu.dtype, torch.float32)
        capped = log_sigma.clamp(max=MAX_LOG_SIGMA)
        log_sum, sigma = capped.sum(dtype=precise), capped.exp_()
        # Row by row, since one long sum of squares loses digits.
        squares = sum(torch.linalg.vector_norm(x, dim=1, dtype=precise).square().sum() for x in (mu, sigma))
        spread = torch.randn_like(mu).mul_(sigma)
        ctx.save_for_backward(mu, sigma, spread)
        return mu + spread, ((squares - mu.numel()) / 2 - log_sum) / max(mu.numel(), 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_kl: Tensor) -> tuple[Tensor, Tensor]:
        mu, sigma, spread = ctx.saved_tensors
        weight = grad_kl / max(mu.numel(), 1)
        grad_log_sigma = (sigma * sigma).sub_(1).mul_(weight).addcmul_(grad, spread)
        return (mu * weight).add_(grad), grad_log_sigma
