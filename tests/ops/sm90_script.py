"""Build the Triton kernels of a step for an H100 on any machine. Takes MODEL [KEY=VALUE ...]."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import triton
from triton.backends.compiler import GPUTarget

from benchmarks.step import prepare

model, *settings = sys.argv[1:]
case = prepare(model, "skewed", "paper", dict(text.split("=") for text in settings), "cpu")
run, built = triton.JITFunction.run, {}


def only_build(kernel, *arguments, **options):
    compiled = run(kernel, *arguments, **options | {"warmup": True})
    built[compiled.hash] = {"name": compiled.name, "ptx": compiled.asm["ptx"]}


triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
)
with (
    mock.patch.object(triton.JITFunction, "run", only_build),
    mock.patch("hypercli.ops.backend.triton_lacks", return_value=None),
):
    steps = case.steps(replace(case.runtime, backend="triton"))
    steps.train()
    steps.validate()
print(json.dumps(list(built.values())))
