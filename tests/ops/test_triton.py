import json
from pathlib import Path

import pytest
import torch

from hypercli.ops import backend, default_backend
from tests.support import incidence, python, write

pytest.importorskip("triton")

FUSED = {
    "bhygnn": ["activation", "norm", "gaussian", "gates", "gated_softmax"],
    "healhgnn": ["activation", "norm", "mix"],
}


@pytest.mark.parametrize(
    ("model", "settings"), [("bhygnn", "hidden=24 heads=3"), ("healhgnn", "hidden=16 layers=2")]
)
@pytest.mark.slow
def test_the_kernels_of_a_step_compile_for_sm90_without_atomics(model, settings, tmp_path):
    script, variables = Path(__file__).with_name("sm90_script.py"), {"TRITON_CACHE_DIR": str(tmp_path)}
    arguments = script, model, "precision=bfloat16", *settings.split()
    out, err = python(*arguments, env=variables | {"TRITON_INTERPRET": "0"}).communicate()
    assert out, err
    built = json.loads(out)
    backward = [f"{name}_backward" for name in FUSED[model]]
    assert {kernel["name"] for kernel in built} >= {"reduce_kernel", *FUSED[model], *backward}
    for ptx in (kernel["ptx"] for kernel in built):
        assert [word in ptx for word in ("sm_90", "st.global", "atom.", "red.global")] == [1, 1, 0, 0]


def test_a_long_row_is_cut_into_bounded_pieces():
    from hypercli.ops.triton_backend.sparse import plan_passes

    first, second = plan_passes(incidence([[0, 1], range(1027), [], range(33), range(32)], 1027).T)
    assert first.lengths.tolist() == [343, 342, 342, 33, 32, 2, 0]
    assert (first.slots.tolist(), first.num_long) == ([-3, -1, -2, 3, 4, 0, 2], 4)
    assert (second.lengths.tolist(), second.slots.tolist(), second.num_long) == ([3], [1], 0)


def test_triton_is_the_default_on_cuda_only_with_a_compiler_and_a_cache(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setenv("TRITON_CACHE_DIR", "not/yet/made")
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr("pathlib.Path.exists", lambda _: True)
    monkeypatch.setattr("shutil.which", lambda name: f"/bin/{name}")
    monkeypatch.setattr(backend, "_triton_launches", lambda _: True)
    assert default_backend(torch.device("cuda"), long_job=True) == "triton"
    assert default_backend(torch.device("cpu"), long_job=True) == "numba"
    assert default_backend(torch.device("cuda")) == "torch"
    write("not", "a folder")
    assert "TRITON_CACHE_DIR" in backend.triton_lacks(torch.device("cuda"))
    monkeypatch.setattr("shutil.which", lambda _: None)
    assert backend.triton_lacks(torch.device("cuda")) == "a C compiler"
    assert default_backend(torch.device("cuda"), long_job=True) == "torch"


def test_a_triton_that_cannot_launch_is_no_default(monkeypatch, device, caplog):
    if device == "cpu" and torch.cuda.is_available():
        pytest.skip("Triton runs compiled here, not interpreted")

    def without_driver(*_):
        raise AssertionError("libcuda.so cannot found!")

    launches = backend._triton_launches.__wrapped__
    assert launches(torch.device(device))
    monkeypatch.setattr("hypercli.ops.triton_backend.segment_reduce", without_driver)
    assert not launches(torch.device(device))
    assert "libcuda" in caplog.text
