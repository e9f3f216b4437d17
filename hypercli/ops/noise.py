"""Random numbers as a hash of the run, the step, the call and the position.

No generator is shared or advanced. So runs that train side by side cannot disturb one another, a backward
pass can draw a dropout mask again rather than store it, and every back end draws the same numbers.
"""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import Function

from hypercli.ops.backend import Kernels, kernels_for
from hypercli.ops.incidence import Incidence
from hypercli.ops.scope import scoped

LEVELS = 2**16  # of one draw; each 32-bit word gives two
NORMAL_SHIFT = 4  # a Gaussian draw uses the upper 12 bits, so that its table fits the fastest cache
HASH_FACTORS = 0x85EBCA6B, 0xC2B2AE35  # of MurmurHash3's finaliser

_calls: ContextVar[tuple[Tensor, random.Random] | None] = ContextVar("calls", default=None)


class Key(NamedTuple):
    """Word i of a call is hash(state + site + i), modulo 2³²."""

    state: Tensor  # one int32 on the device, so that a replayed CUDA graph sees it change
    site: int


class Noise:
    """The random numbers of one run."""

    def __init__(self, seed: int, device: torch.device):
        self.state = torch.tensor([random.Random(seed).getrandbits(31)], dtype=torch.int32, device=device)

    def next_step(self) -> AbstractContextManager[None]:
        """The block must hold the step's backward pass too."""
        self.state.mul_(1664525).add_(1013904223)  # visits all 2³² values before it repeats
        return drawing_from(Key(self.state, 0))


def drawing_from(key: Key) -> AbstractContextManager[None]:
    return scoped(_calls, (key.state, random.Random(key.site)))


def next_key(device: torch.device) -> Key:
    """Outside a run's step, torch's own generator seeds the call."""
    if (calls := _calls.get()) is None:
        return Key(torch.randint(2**31 - 1, (1,), dtype=torch.int32, device=device), 0)
    return Key(calls[0], calls[1].getrandbits(31))


@contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """Seed torch's own generators for the block, and then put back what the caller had."""
    generators = [torch.default_generator, *torch.cuda.default_generators]
    states = [generator.get_state() for generator in generators]
    try:
        for generator in generators:
            generator.manual_seed(seed)
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


def draws(key: Key, rows: int, width: int) -> Tensor:
    """[rows, width] uniform int16. Each row starts on a new word."""
    words_per_row = (width + 1) // 2
    words = _hashed(_count(rows * words_per_row, key.state.device).add_(key.state + key.site))
    return words.view(torch.int16).view(rows, 2 * words_per_row)[:, :width]


def uniform(count: int, device: torch.device, key: Key | None = None) -> Tensor:
    """[count] numbers strictly between 0 and 1."""
    return (draws(key or next_key(device), 1, count)[0].float() + (LEVELS + 1) / 2) / LEVELS


@cache
@torch.inference_mode(False)
def normal_quantiles(device: torch.device) -> Tensor:
    """Equally likely values with mean 0 and variance 1, one for each (draw + LEVELS/2) >> NORMAL_SHIFT."""
    count = LEVELS >> NORMAL_SHIFT
    quantiles = torch.special.ndtri((torch.arange(count, dtype=torch.float64) + 0.5) / count)
    return (quantiles / quantiles.square().mean().sqrt()).float().to(device)


def normal(key: Key, rows: int, width: int) -> Tensor:
    return normal_quantiles(key.state.device)[(draws(key, rows, width).int() + LEVELS // 2) >> NORMAL_SHIFT]


class Mask(NamedTuple):
    """A dropout mask that has not been drawn: it keeps the draws of at least `threshold`."""

    state: Tensor
    site: int
    threshold: int
    scale: float

    def __call__(self, x: Tensor) -> Tensor:
        if self.threshold == -LEVELS // 2:
            return x
        if kernels := kernels_for(x):
            return _Dropout.apply(kernels, x, self)
        return x * (draws(Key(self.state, self.site), *x.shape) >= self.threshold) * self.scale


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, x: Tensor, mask: Mask) -> Tensor:
        ctx.kernels, ctx.mask = kernels, mask
        return _mapped(kernels, "dropout", x, *mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
        return None, _mapped(ctx.kernels, "dropout", grad, *ctx.mask), None


class Dropout(nn.Module):
    """Dropout on [rows, width]. The fused operators take it as an argument, and apply it on the way."""

    def __init__(self, rate: float):
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return mask_of(self, x.device)(x)


def mask_of(dropout: Dropout | None, device: torch.device) -> Mask:
    dropped = min(round(dropout.rate * LEVELS), LEVELS - 1) if dropout and dropout.training else 0
    key = next_key(device) if dropped else _unused_key(device)
    return Mask(*key, dropped - LEVELS // 2, LEVELS / (LEVELS - dropped))


def shuffled_rows(incidence: Incidence, z: Tensor) -> Tensor:
    """z, which has a row per row of `incidence`, with each row equally likely in each place.

    A fixed random order, rotated at random, serves as well as a new one and needs no sort.
    """
    order, key = incidence.derived(_random_order), next_key(z.device)
    if kernels := kernels_for(z):
        return _Shuffle.apply(kernels, z, order, key)
    turned = torch.arange(len(z), device=z.device) + _hashed(key.state + key.site)
    return z.index_select(0, order[turned % max(len(z), 1)])


def _random_order(incidence: Incidence) -> Tensor:
    return _hashed(_count(incidence.shape[0], incidence.rows.device)).argsort()


class _Shuffle(Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, z: Tensor, order: Tensor, key: Key) -> Tensor:
        ctx.kernels, ctx.settings = kernels, (order, *key)
        return _mapped(kernels, "shuffle", z, *ctx.settings, False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None, None]:
        return None, _mapped(ctx.kernels, "shuffle", grad, *ctx.settings, True), None, None


def _mapped(kernels: Kernels, kernel: str, x: Tensor, *arguments: object) -> Tensor:
    out = x.new_empty(x.shape)
    kernels.by_rows(kernel, out, x.contiguous(), *arguments)
    return out


@cache
def _unused_key(device: torch.device) -> Key:
    return Key(torch.zeros(1, dtype=torch.int32, device=device), 0)


def _count(count: int, device: torch.device) -> Tensor:
    return torch.arange(count, dtype=torch.int32 if count < 2**31 else torch.int64, device=device).int()


def _hashed(words: Tensor) -> Tensor:
    """In place. torch shifts signed numbers only, so the copies of the sign are masked off."""
    for shift, factor in zip((16, 13), HASH_FACTORS, strict=True):
        words.bitwise_xor_((words >> shift).bitwise_and_(2 ** (32 - shift) - 1)).mul_(factor - 2**32)
    return words.bitwise_xor_((words >> 16).bitwise_and_(2**16 - 1))
