"""Keep a GPU busy with several runs at once. One small run cannot: it is a chain of tiny kernels."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeAlias, TypeVar

import torch

from hypercli.errors import TrainingError

Result = TypeVar("Result")
# Work that yields whenever it has given the device something to do, and would next wait for it.
Job: TypeAlias = Generator[None, None, Result]


def side_by_side(jobs: Iterable[Job[Result]], at_once: int, device: torch.device) -> Iterator[Result]:
    """The results as they come. After a failure no job starts, and it is raised once the others end."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)  # the lanes' streams do not wait for what was queued before
    waiting, failure = iter(jobs), None
    running = deque(zip(range(at_once), waiting, strict=False))
    while running:
        lane, job = running.popleft()
        try:
            with _on_lane(device, lane):
                next(job)
        except StopIteration as end:
            yield end.value
            if failure is None and (following := next(waiting, None)) is not None:
                running.append((lane, following))
        except TrainingError as error:
            failure = failure or error
        else:
            running.append((lane, job))
    if failure:
        raise failure


def _on_lane(device: torch.device, lane: int) -> AbstractContextManager[Any]:
    return torch.cuda.stream(_stream(device, lane)) if device.type == "cuda" else nullcontext()


@cache
def _stream(device: torch.device, lane: int) -> torch.cuda.Stream:
    """Kept, since cuBLAS holds a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)
