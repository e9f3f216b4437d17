"""Validate and save a moving average of the weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pydantic import Field
from torch import Tensor

from hypercli.additions.base import Addition
from hypercli.engine.assembly import Hook
from hypercli.engine.loaders import Batch
from hypercli.engine.optimiser import Optimiser, copy_all
from hypercli.settings import Settings


class Averaging(Addition, Hook):
    class Config(Settings):
        averaging: float = Field(
            0.0,
            ge=0,
            lt=1,
            description="The decay of a moving average of the weights, which is validated and saved in "
            "their place; 0 turns it off.",
        )

    tasks, training_only = None, True

    def start(self, batch: Batch, optimiser: Optimiser) -> None:
        self.optimiser = optimiser
        self.averages, self.set_aside = (
            {name: w.clone() for name, w in optimiser.weights.items()} for _ in range(2)
        )

    def stepped(self) -> None:
        # Early on, the average must forget the random start faster than its decay would.
        rate = (2 / (self.optimiser.count + 1)).clamp(min=1 - self.config.averaging)
        moves = torch._foreach_sub(list(self.optimiser.weights.values()), list(self.averages.values()))
        torch._foreach_mul_(moves, rate)
        torch._foreach_add_(list(self.averages.values()), moves)

    @contextmanager
    def validating(self) -> Iterator[None]:
        copy_all(self.set_aside, self.optimiser.weights)
        self.optimiser.load(self.averages)
        yield
        self.optimiser.load(self.set_aside)

    def state(self) -> dict[str, Tensor]:
        return {f"average.{name}": average for name, average in self.averages.items()}
