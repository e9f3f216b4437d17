"""Trade time for memory: drop a block's activations, and compute them again in the backward pass."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from hypercli.ops.noise import drawing_from, next_key
from hypercli.ops.scope import scoped

Result = TypeVar("Result")
_recomputing = ContextVar("recomputing", default=False)


def recomputing(wanted: bool) -> AbstractContextManager[None]:
    return scoped(_recomputing, wanted)


def recomputable(block: Callable[..., Result], first: Tensor, *rest: Any) -> Result:
    """`block(first, *rest)`, with the same result and gradients whether it is recomputed or not."""
    if not torch.is_grad_enabled():
        return block(first, *rest)
    key = next_key(first.device)

    def repeatable(*arguments: Any) -> Result:
        with drawing_from(key):
            return block(*arguments)

    if not _recomputing.get():
        return repeatable(first, *rest)
    context = copy_context()  # a GPU's backward pass runs in another thread
    return checkpoint(context.run, repeatable, first, *rest, use_reentrant=False, preserve_rng_state=False)
