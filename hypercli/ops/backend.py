"""What a back end provides, and which one to use."""

from __future__ import annotations

import importlib
import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, cast

import torch
from torch import Tensor

from hypercli.errors import InputError, suggestion

if TYPE_CHECKING:
    from hypercli.ops.incidence import Incidence

BACKENDS = ("triton", "torch", "scatter")
Reduction = Literal["sum", "max"]


class Backend(Protocol):
    """Three primitives on contiguous tensors, without gradients; `functional` derives those.

    A row with no entry gives 0 in a sum, and any value in a maximum.
    """

    def spmm(self, incidence: Incidence, x: Tensor, weight: Tensor) -> Tensor: ...

    def sddmm(self, incidence: Incidence, left: Tensor, right: Tensor, heads: int) -> Tensor: ...

    def segment_reduce(self, incidence: Incidence, values: Tensor, reduction: Reduction) -> Tensor: ...


def default_backend(device: torch.device) -> str:
    return "torch" if device.type != "cuda" or _triton_lacks(device) else "triton"


def load_backend(name: str, device: torch.device) -> Backend:
    if name not in BACKENDS:
        raise InputError(f"Unknown back end {name!r}. {suggestion(name, BACKENDS)}")
    if name == "triton" and (lack := _triton_lacks(device)):
        raise InputError(f"The triton back end needs {lack}. Use --backend torch.")
    if name == "scatter" and not find_spec("torch_scatter"):
        raise InputError(
            "The scatter back end needs torch-scatter. "
            "Run `pip install --no-build-isolation torch-scatter`, or use --backend torch."
        )
    return cast(Backend, importlib.import_module(f"hypercli.ops.{name}_backend"))


def _triton_lacks(device: torch.device) -> str | None:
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
    return None
