import pytest
import torch

from hypercli.ops import default_backend
from tests.support import incidence, python

pytest.importorskip("triton")

COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from hypercli.ops import triton_backend as backend

def build(kernel, types, constants):
    types = types | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*i32") for name in kernel.arg_names}
    ptx = triton.compile(ASTSource(kernel, signature, constants), target=GPUTarget("cuda", 90, 32)).asm["ptx"]
    print("sm_90" in ptx and "st.global" in ptx, "atom." in ptx or "red.global" in ptx)

for dtype, width, heads in [("*bf16", 512, 8), ("*fp32", 15, 3)]:
    types = dict(x=dtype, out=dtype, weight="*fp32", partials="*fp32", num_pieces="i32")
    build(backend.reduce_kernel, types, backend.reduce_constants(width, heads, True, False))
    types |= dict(x="*fp32")
    unweighted = backend.reduce_constants(heads, 1, False, heads == 3) | {"weight": None}
    build(backend.reduce_kernel, types, unweighted)
    types = dict(left=dtype, right=dtype, out="*fp32", num_entries="i32")
    build(backend.sddmm_kernel, types, backend.sddmm_constants(width // heads, heads))
"""


def test_kernels_compile_for_sm90_without_atomics(tmp_path):
    script = tmp_path / "compile.py"
    script.write_text(COMPILE)
    out, err = python(script, env={"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}).communicate()
    assert out.splitlines() == ["True False"] * 6, err


def test_a_long_row_is_cut_into_bounded_pieces():
    from hypercli.ops.triton_backend import plan_passes

    first, second, third = plan_passes(incidence([[0, 1], range(5000), []], 5000).T)
    assert first.lengths.tolist() == [64] * 78 + [8, 2, 0]
    assert first.slots[-2:].tolist() == [0, 2]
    assert (second.lengths.tolist(), second.slots.tolist()) == ([64, 15], [-1, -2])
    assert (third.lengths.tolist(), third.slots.tolist()) == ([2], [1])


def test_triton_is_the_default_on_cuda_only_with_a_compiler(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr("pathlib.Path.exists", lambda _: True)
    monkeypatch.setattr("shutil.which", lambda name: f"/bin/{name}")
    assert default_backend(torch.device("cuda")) == "triton"
    assert default_backend(torch.device("cpu")) == "torch"
    monkeypatch.setattr("shutil.which", lambda _: None)
    assert default_backend(torch.device("cuda")) == "torch"
