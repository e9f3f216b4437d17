"""Trade time for memory: drop a block's activations, and compute them again in the backward pass."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from enum import IntEnum
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from hypercli.ops.noise import drawing_from, next_key
from hypercli.ops.scope import scoped

Result = TypeVar("Result")


class Recompute(IntEnum):
    NOTHING = 0
    ACTIVATIONS = 1  # costs one more pass over them, and no matrix product
    LAYERS = 2  # costs one more forward pass


_recomputing = ContextVar("recomputing", default=Recompute.NOTHING)


def recomputing(level: Recompute) -> AbstractContextManager[None]:
    return scoped(_recomputing, level)


def recomputable(
    block: Callable[..., Result], first: Tensor, *rest: Any, at: Recompute = Recompute.LAYERS
) -> Result:
    """`block(first, *rest)`, with the same result and gradients whether it is recomputed or not."""
    if not torch.is_grad_enabled():
        return block(first, *rest)
    key = next_key(first.device)

    def repeatable(*arguments: Any) -> Result:
        with drawing_from(key):
            return block(*arguments)

    if _recomputing.get() != at:
        return repeatable(first, *rest)
    context = copy_context()  # a GPU's backward pass runs in another thread
    return checkpoint(context.run, repeatable, first, *rest, use_reentrant=False, preserve_rng_state=False)
