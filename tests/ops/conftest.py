import pytest
import torch

from hypercli import ops


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(params=ops.BACKENDS)
def backend(request, device):
    if request.param != "torch":
        pytest.importorskip(request.param.replace("scatter", "torch_scatter"))
    if request.param == "triton" and device == "cpu" and torch.cuda.is_available():
        pytest.skip("Triton runs compiled here, not interpreted")
    if request.param == "numba" and device != "cpu":
        pytest.skip("Numba runs on the CPU")
    with ops.using(request.param):
        yield request.param
