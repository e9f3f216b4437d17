"""Where a run computes, and in which precision."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch

from hypercli.errors import InputError, TrainingError
from hypercli.ops import default_backend
from hypercli.ops.backend import load_backend

Result = TypeVar("Result")
WARM_UP_CALLS = 3


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    backend: str
    cuda_graph: bool

    def default_precision(self) -> str:
        native = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if native else "float32"

    def autocast(self, precision: str) -> AbstractContextManager[Any]:
        # A cached cast of a weight would go stale inside a replayed graph.
        return torch.autocast(self.device.type, torch.bfloat16, precision == "bfloat16", cache_enabled=False)

    def repeated(self, call: Callable[[], Result]) -> Callable[[], Result]:
        """`call`, made as cheap to repeat as the device allows."""
        return GraphReplay(call) if self.cuda_graph else call


def choose_runtime(device: str = "auto", backend: str = "auto", cuda_graph: bool = True) -> Runtime:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if device not in available and not (device == "cuda" and torch.cuda.is_available()):
        raise InputError(
            f"There is no device {device!r} here. Use --device with one of: {', '.join(available)}."
        )
    chosen = torch.device(device)
    if chosen.type == "cuda" and chosen.index is not None:
        torch.cuda.set_device(chosen)  # Triton and graph capture act on the current device
    if backend == "auto":
        backend = default_backend(chosen)
    load_backend(backend, chosen)
    return Runtime(chosen, backend, cuda_graph and chosen.type == "cuda")


class GraphReplay(Generic[Result]):
    """Run a call eagerly a few times, then capture it as a CUDA graph and replay that.

    The eager calls are real work: they compile kernels, build index tables and create the optimiser's
    state, none of which can happen during capture. Each replay overwrites the result of the last.
    """

    def __init__(self, call: Callable[[], Result]):
        self.call, self.calls = call, 0
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self) -> Result:
        self.calls += 1
        if self.calls <= WARM_UP_CALLS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                result = self.call()
            torch.cuda.current_stream().wait_stream(self.stream)
            return result
        if self.calls == WARM_UP_CALLS + 1:
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.result = self.call()
        self.graph.replay()
        return self.result


@contextmanager
def reporting_out_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only torch's own CUDA allocator has an error type for it.
        signs = ("DefaultCPUAllocator", "out of memory", "ALLOC_FAILED")
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
            sign in str(error) for sign in signs
        ):
            raise TrainingError(
                "Out of memory. Lower the width or the depth, as with --set hidden=32 --set layers=1."
            ) from error
        raise
