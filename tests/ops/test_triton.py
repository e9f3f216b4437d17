import json

import pytest
import torch

from hypercli.ops import default_backend
from tests.support import incidence, python

pytest.importorskip("triton")

FUSED = {
    "bhygnn": ["activation", "norm", "gaussian", "gates", "gated_softmax"],
    "healhgnn": ["activation", "norm", "mix"],
}


@pytest.mark.parametrize(
    ("model", "settings"), [("bhygnn", "hidden=24 heads=3"), ("healhgnn", "hidden=16 layers=2")]
)
def test_the_kernels_of_a_step_compile_for_sm90_without_atomics(model, settings):
    out, err = python(
        "-m", "benchmarks.h100", model, "skewed", *settings.split(), env={"TRITON_INTERPRET": "0"}
    ).communicate()
    assert out, err
    built = json.loads(out)
    assert set(built["kernels"]) >= {
        "reduce_kernel",
        *FUSED[model],
        *(f"{name}_backward" for name in FUSED[model]),
    }
    assert (built["for_sm_90"], built["atomics"]) == (True, False)


def test_a_long_row_is_cut_into_bounded_pieces():
    from hypercli.ops.triton_backend.sparse import plan_passes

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
    assert default_backend(torch.device("cuda"), long_job=True) == "triton"
    assert default_backend(torch.device("cpu"), long_job=True) == "numba"
    assert default_backend(torch.device("cuda")) == "torch"
    monkeypatch.setattr("shutil.which", lambda _: None)
    assert default_backend(torch.device("cuda"), long_job=True) == "torch"
