"""What a back end provides, and which one to use."""

import importlib
import logging
import os
import shutil
import sysconfig
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Protocol, cast

import torch
from torch import Tensor

from hypercli.errors import InputError, first_line, suggestion
from hypercli.ops.incidence import Incidence
from hypercli.ops.pieces import Pieces
from hypercli.ops.scope import scoped

BACKENDS = ("triton", "numba", "torch", "scatter")
MAX_FUSED_WIDTH = 4096  # a row has to fit a GPU's registers
Reduction = Literal["sum", "max"]
log = logging.getLogger(__name__)


class Backend(Protocol):
    """Three primitives on contiguous tensors, without gradients; `sparse` derives those.

    A row with no entry gives 0 in a sum, and any value in a maximum. With `reorder`, the per-entry
    operand is in the order of `incidence.T`.
    """

    def spmm(self, incidence: Incidence, x: Tensor, weight: Tensor, reorder: bool = False) -> Tensor: ...

    def sddmm(self, incidence: Incidence, left: Tensor, right: Tensor, heads: int) -> Tensor: ...

    def segment_reduce(
        self, incidence: Incidence, values: Tensor, reduction: Reduction, reorder: bool = False
    ) -> Tensor: ...


class Kernels(Backend, Protocol):
    """A back end that also has the fused kernels, each under the name that its operator launches."""

    def by_rows(self, kernel: str, out: Tensor, *arguments: object, sums: int = 0) -> Tensor:
        """Run over the rows of out: [rows, width]. Returns what the kernel sums over them: [sums, width]."""

    def by_segments(self, kernel: str, incidence: Incidence, out: Tensor, *arguments: object) -> None:
        """Run over the rows of `incidence`, with out: [L, heads]."""


_chosen: ContextVar[str | None] = ContextVar("backend", default=None)


def using(name: str) -> AbstractContextManager[None]:
    """Compute on this back end within the block, and in the backward pass of what it computes."""
    return scoped(_chosen, name)


def chosen_backend() -> str | None:
    return _chosen.get()


def default_backend(device: torch.device, long_job: bool = False) -> str:
    """Loading kernels, let alone building them, pays only in a long job."""
    if long_job and device.type == "cuda" and not triton_lacks(device) and _triton_launches(device):
        return "triton"
    return "numba" if long_job and device.type == "cpu" and find_spec("numba") else "torch"


def backend_for(x: Tensor) -> Backend:
    return _resolved(_chosen.get() or "torch", x.device)


def kernels_for(x: Tensor) -> Kernels | None:
    backend = backend_for(x)
    fits = x.numel() and x.shape[1] <= MAX_FUSED_WIDTH and x.dtype in (torch.float32, torch.bfloat16)
    return (
        cast(Kernels, backend) if fits and hasattr(backend, "by_rows") and not isinstance(x, Pieces) else None
    )


@cache
def _resolved(name: str, device: torch.device) -> Backend:
    require_backend(name, device)
    return cast(Backend, importlib.import_module(f"hypercli.ops.{name}_backend"))


def require_known_backend(name: str) -> None:
    if name not in BACKENDS:
        raise InputError(f"Unknown back end {name!r}. {suggestion(name, BACKENDS)}")


def require_backend(name: str, device: torch.device) -> None:
    require_known_backend(name)
    if name == "triton" and (lack := triton_lacks(device)):
        raise InputError(f"The triton back end needs {lack}. Use --backend torch.")
    if name == "numba" and not (device.type == "cpu" and find_spec("numba")):
        raise InputError("The numba back end needs the numba package and --device cpu. Use --backend torch.")
    if name == "scatter" and not find_spec("torch_scatter"):
        raise InputError(
            "The scatter back end needs torch-scatter. "
            "Run `pip install --no-build-isolation torch-scatter`, or use --backend torch."
        )


def triton_lacks(device: torch.device) -> str | None:
    if not find_spec("triton"):
        return "the triton package"
    if os.environ.get("TRITON_INTERPRET") == "1":
        return None
    if device.type != "cuda":
        return "a CUDA device"
    if torch.cuda.get_device_capability(device) < (8, 0):
        return "a GPU of compute capability 8.0 or more"
    # Triton builds its launcher as a C extension, with the first of these that it finds.
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "a C compiler"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's C headers"
    # Unlike Path.home, this does not raise for a user without a home, as in a container.
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")  # noqa: PTH111
    folder = Path(os.environ.get("TRITON_CACHE_DIR") or Path(home, ".triton", "cache")).absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "a cache folder that it can write; set TRITON_CACHE_DIR"
    return None


@cache
def _triton_launches(device: torch.device) -> bool:
    """Only a launch shows whether Triton finds the driver and can build for the card."""
    index = torch.zeros(1, dtype=torch.int64, device=device)
    try:
        with torch.cuda.device_of(index):
            _resolved("triton", device).segment_reduce(
                Incidence(index, index, (1, 1)), index.float()[:, None], "sum"
            )
    except Exception as error:
        log.warning(f"Using the torch back end, since Triton fails ({first_line(error)}).")
        return False
    return True
