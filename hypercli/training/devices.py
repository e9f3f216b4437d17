"""Where a run computes, and in which precision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hypercli.errors import InputError, OutOfMemory
from hypercli.ops import Recompute, default_backend, recomputing, using
from hypercli.ops.backend import require_backend

Step = Callable[[], Tensor]
WARM_UP_CALLS = 2
# Below these, a run would not win back the second that loading kernels takes, or the time of a capture.
LONG_JOB_WORK = 3e7
LONG_JOB_EPOCHS = 20


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    backend: str  # "auto" until the size of the job is known
    cuda_graph: bool
    recompute: Recompute = Recompute.NOTHING
    keep_memory: bool = False
    runs_at_once: int = 1

    def default_precision(self) -> str:
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()  # every processor with AMX has it too
        return "bfloat16" if native else "float32"

    @property
    def single_pass_backend(self) -> str:
        return default_backend(self.device) if self.backend == "auto" else self.backend

    def for_training(self, work: float, epochs: int) -> "Runtime":
        """`work` is that of one step. The number of runs has no say, since back ends round differently."""
        is_long = epochs >= LONG_JOB_EPOCHS or work * epochs >= 30 * LONG_JOB_WORK
        if self.device.type == "cpu":
            is_long = work * epochs >= LONG_JOB_WORK
        backend = default_backend(self.device, is_long) if self.backend == "auto" else self.backend
        return replace(self, backend=backend, cuda_graph=self.cuda_graph and epochs >= LONG_JOB_EPOCHS)

    @contextmanager
    def computing(self, precision: str) -> Iterator[None]:
        # A cached cast of a weight would go stale inside a replayed graph.
        autocast = torch.autocast(
            self.device.type, torch.bfloat16, precision == "bfloat16", cache_enabled=False
        )
        with autocast, using(self.backend), recomputing(self.recompute):
            yield

    @contextmanager
    def repeated(self, *steps: Step) -> Iterator[Sequence[Step]]:
        """These steps of one run, made as cheap to repeat as the device allows."""
        if not self.cuda_graph:
            yield steps
            return
        pool = torch.cuda.graph_pool_handle()
        replays = [GraphReplay(step, pool) for step in steps]
        try:
            yield replays
        finally:
            # Now, and not when a traceback is collected: that would break the next run on this stream.
            for replay in replays:
                del replay.graph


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
    if backend != "auto":
        require_backend(backend, chosen)
    return Runtime(chosen, backend, cuda_graph and chosen.type == "cuda")


class GraphReplay:
    """Run a step eagerly a few times, then capture it on the current stream as a CUDA graph and replay that.

    The eager calls are real work: they compile kernels and build index tables, neither of which can happen
    during capture. Graphs that share a `pool` overwrite one another's memory, so the result lies outside it.
    """

    def __init__(self, step: Step, pool: Any):
        self.step, self.pool, self.calls = step, pool, 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self) -> Tensor:
        self.calls += 1
        if self.calls <= WARM_UP_CALLS:
            self.result = self.step()
            torch.cuda.synchronize()  # runs on other streams will read the index tables
            return self.result
        if self.calls == WARM_UP_CALLS + 1:
            with torch.cuda.graph(self.graph, self.pool, torch.cuda.current_stream()):
                self.result.copy_(self.step())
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
            raise OutOfMemory(
                "Out of memory. Lower the width or the depth, as with --set hidden=32 --set layers=1."
            ) from error
        raise
