"""Tensors that are computed a piece of rows at a time, so that a model runs unchanged on a large hypergraph.

An operation that treats each row alone is only noted. The notes are worked off, piece by piece, when a
sparse operator needs their result. Any other operation gets its operands whole, and so is exact too.
There are no gradients.
"""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from hypercli.errors import InputError

PIECE_ROWS = 8192
MAX_DEPTH = 64  # a longer chain of operations is stored, or each layer would repeat all before it
Memo = dict[tuple[int, int, int], Any]  # what one piece has computed so far
aten = torch.ops.aten

_RESHAPES = (aten.view, aten._unsafe_view, aten.expand)
_COPIES = (aten._to_copy, aten.detach, aten.alias, aten.zeros_like, aten.ones_like, aten.full_like)
_FACTORIES = (aten.new_empty, aten.new_zeros, aten.new_ones, aten.new_full)
_ALONG_A_DIM = (
    aten.sum, aten.mean, aten.amax, aten.amin, aten.linalg_vector_norm, aten._softmax, aten._log_softmax,
    aten.cat, aten.stack, aten.slice, aten.select, aten.unsqueeze, aten.squeeze, aten.split,
    aten.split_with_sizes, aten.unbind,
)  # fmt: skip


class Pieces(Tensor):
    """`compute(start, stop, memo)` gives those rows. `like` is any piece, for its type and its width."""

    compute: Callable[[int, int, Memo], Tensor]
    like: Tensor
    depth: int
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(
        cls: type[Pieces],
        rows: int,
        like: Tensor,
        compute: Callable[[int, int, Memo], Tensor],
        depth: int = 0,
    ) -> Pieces:
        shape = rows, *like.shape[1:]
        self = Tensor._make_wrapper_subclass(cls, shape, dtype=like.dtype, device=like.device)
        self.compute, self.like, self.depth = compute, like.new_zeros(1, *shape[1:]), depth
        return self

    @classmethod
    def of(cls, array: np.ndarray, device: torch.device) -> Pieces:
        def compute(start: int, stop: int, _: Memo) -> Tensor:
            return torch.from_numpy(array[start:stop].copy()).to(device)  # a memory map may be read-only

        return cls(len(array), compute(0, 0, {}), compute)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Pieces({list(self.shape)}, {self.dtype})"

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        call = args, kwargs or {}
        if function._schema.is_mutable and isinstance(args[0], Pieces):
            raise InputError(
                f"The model changes a tensor in place ({function.__name__}), which cannot be done in pieces. "
                "Write `x = x + y` for `x += y`."
            )
        if function.overloadpacket in _FACTORIES:
            return function(args[0].like, *args[1:], **call[1])
        if operands := _row_operands(function, *call):
            return _noted(function, call, operands)
        return function(*_mapped(whole, args), **{name: whole(value) for name, value in call[1].items()})


def piece(tensor: Tensor, start: int, stop: int, memo: Memo) -> Tensor:
    if not isinstance(tensor, Pieces):
        return tensor[start:stop]
    if (key := (id(tensor), start, stop)) not in memo:
        memo[key] = tensor.compute(start, stop, memo)
    return memo[key]


def whole(tensor: Any) -> Any:
    """An ordinary tensor. Anything but `Pieces` stays as it is."""
    if not isinstance(tensor, Pieces):
        return tensor
    out = tensor.like.new_empty(tensor.shape)
    for start, stop in _spans(len(tensor)):
        out[start:stop] = piece(tensor, start, stop, {})
    return out


def on_disk(tensor: Tensor) -> Pieces:
    """Computed now, so that it no longer needs what it was made from."""
    return stored(piece(tensor, *span, {}) for span in _spans(len(tensor)))


def stored(parts: Iterable[Tensor]) -> Pieces:
    """These pieces, at least one, in a temporary file that lasts as long as the result."""
    file, rows = tempfile.TemporaryFile(), 0  # noqa: SIM115
    for part in parts:
        file.write(_bytes_of(part.cpu().contiguous()))
        rows += len(part)
    file.flush()
    like = part.new_zeros(1, *part.shape[1:])

    def read(start: int, stop: int, _: Memo) -> Tensor:
        # Unlike a memory map, this leaves nothing in the process's memory.
        out = torch.empty(stop - start, *like.shape[1:], dtype=like.dtype)
        file.seek(start * like.nbytes, os.SEEK_SET)
        file.readinto(_bytes_of(out))
        return out.to(like.device)

    weakref.finalize(read, file.close)
    return Pieces(rows, like, read)


def _mapped(change: Callable[[Any], Any], args: Sequence[Any]) -> list[Any]:
    """torch's `tree_map` takes as long as a piece's arithmetic, and leaves its results to the collector."""
    return [_mapped(change, each) if isinstance(each, list | tuple) else change(each) for each in args]


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.flatten().view(torch.uint8).numpy().data


def _spans(rows: int) -> Iterable[tuple[int, int]]:
    return pairwise([*range(0, rows or 1, PIECE_ROWS), rows])


def _row_operands(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    """The operands to cut, if each row of the result depends on the same row of those alone."""
    kind = function.overloadpacket
    named = dict(zip((each.name for each in function._schema.arguments), args, strict=False)) | kwargs
    tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor)]
    if any(isinstance(value, Tensor) for value in kwargs.values()):
        return []
    first = next(tensor for tensor in tensors if isinstance(tensor, Pieces))
    if torch.Tag.pointwise in function.tags or kind in _COPIES:
        ndim = max(tensor.ndim for tensor in tensors)
        operands = [tensor for tensor in tensors if tensor.ndim == ndim and len(tensor) != 1]
    elif kind in (aten.mm, aten.addmm):
        operands = [named.get("mat1", args[0])]
    elif kind == aten.native_layer_norm and len(named["normalized_shape"]) < first.ndim:
        operands = [args[0]]
    elif kind in _RESHAPES:
        operands = (
            [first]
            if len(function(first.new_empty(first.shape, device="meta"), args[1])) == len(first)
            else []
        )
    elif kind in _ALONG_A_DIM:
        dims, ndim = tree_leaves(named.get("dim") or 0), first.ndim + (kind in (aten.stack, aten.unsqueeze))
        operands = tensors if all(dim % ndim for dim in dims) else []
    else:
        operands = []
    cut = {id(operand) for operand in operands}
    return operands if all(id(each) in cut for each in tensors if isinstance(each, Pieces)) else []


def _noted(function: Any, call: tuple[Any, Any], operands: list[Tensor]) -> Any:
    cut, rows = {id(operand) for operand in operands}, len(operands[0])

    def apply(part_of: Callable[[Tensor], Tensor]) -> Any:
        args, kwargs = _mapped(lambda leaf: part_of(leaf) if id(leaf) in cut else leaf, call[0]), call[1]
        if function.overloadpacket in _RESHAPES:
            shape = function(args[0].new_empty(operands[0].shape, device="meta"), args[1]).shape
            return function(args[0].contiguous(), [len(args[0]), *shape[1:]])
        return function(*args, **kwargs)

    def output(index: int, like: Tensor) -> Pieces:
        def compute(start: int, stop: int, memo: Memo) -> Tensor:
            found = apply(lambda operand: piece(operand, start, stop, memo))
            return found if isinstance(found, Tensor) else found[index]

        result = Pieces(rows, like, compute, depth)
        return on_disk(result) if depth > MAX_DEPTH and not index else result

    depth = 1 + max(getattr(operand, "depth", 0) for operand in operands)
    likes = apply(lambda operand: operand.like if isinstance(operand, Pieces) else operand[:1])
    if isinstance(likes, Tensor):
        return output(0, likes)
    return type(likes)(output(index, like) for index, like in enumerate(likes))
