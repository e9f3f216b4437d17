"""The fused kernels against torch's own functions in float64, on the same random numbers."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from hypercli import ops
from hypercli.ops import Affine, Incidence, noise

SHAPES = [(1, 2), (37, 5), (9, 260)]
KEY = noise.Key(torch.tensor([12345], dtype=torch.int32), 7)
TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 2e-2}
pytestmark = pytest.mark.parametrize("backend", ["torch", "numba", "triton"], indirect=True)


def first_key():
    with noise.drawing_from(KEY):
        return noise.next_key(KEY.state.device)


def kept(shape, rate):
    dropped = round(rate * 2**16)
    return (noise.draws(first_key(), *shape).double() + 2**15 >= dropped).double() / (1 - dropped / 2**16)


@pytest.fixture
def agree(backend, device):
    def check(fused_name, actual, expected, inputs, dtype=torch.float32):
        """Inputs of one dimension, or of one column, stay in float32."""
        inputs = [x.to(dtype) if x.dim() == 2 and x.shape[1] > 1 else x for x in inputs]
        ours = [x.to(device).clone().requires_grad_() for x in inputs]
        theirs = [x.double().requires_grad_() for x in inputs]
        with noise.drawing_from(KEY._replace(state=KEY.state.to(device))):
            outputs = actual(*ours)
        references = expected(*theirs)
        if torch.is_tensor(outputs):
            outputs, references = [outputs], [references]
        assert (outputs[0].grad_fn.name() == f"_{fused_name}Backward") == (backend != "torch")
        upstream = [torch.randn(out.shape).to(out.dtype) for out in outputs]
        results = *outputs, *torch.autograd.grad(outputs, ours, [g.to(device) for g in upstream])
        wanted = *references, *torch.autograd.grad(references, theirs, [g.double() for g in upstream])
        for result, reference in zip(results, wanted, strict=True):
            error = (result.double().cpu() - reference).norm()
            assert error <= TOLERANCES[dtype] * (reference.norm() + reference.numel() ** 0.5)

    torch.manual_seed(0)
    return check


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_dropout(agree, dtype):
    for shape in [*SHAPES, (70, 1)]:
        agree("Dropout", ops.Dropout(0.3), lambda x: x * kept(x.shape, 0.3), [torch.randn(shape)], dtype)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_column_moments_and_rescaling(agree, dtype):
    for shape in SHAPES[1:]:
        x, mean, scale = 3 + torch.randn(shape), *torch.randn(2, shape[1])
        agree("Moments", ops.column_moments, lambda x: (x.mean(0), x.var(0)), [x], dtype)
        agree("Rescale", ops.rescaled, lambda x, mean, scale: (x - mean) * scale, [x, mean, scale], dtype)


@pytest.mark.parametrize("count", [1, 37, 300])
def test_shuffling(agree, device, count):
    rows = Incidence(*torch.zeros(2, 1, dtype=torch.long, device=device), (count, 1))
    turn = noise.draws(first_key(), 1, 2).view(torch.int32).item()
    order = noise.draws(noise.Key(0 * KEY.state, 0), count, 2).view(torch.int32)[:, 0].argsort()
    assert turn < 0  # where C's remainder and Python's differ
    agree(
        "Shuffle", partial(ops.shuffled_rows, rows), lambda z: z[order.roll(-turn)], [torch.randn(count, 5)]
    )


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("name", ["gelu", "relu"])
def test_activations(agree, name, dtype):
    for shape, rate in zip(SHAPES, (0.5, 0, 0.3), strict=True):
        agree(
            "Activation",
            lambda x, bias, rate=rate: getattr(ops, name)(Affine(x, bias), ops.Dropout(rate)),
            lambda x, bias, rate=rate: getattr(F, name)((x + bias) * kept(x.shape, rate)),
            [3 * torch.randn(shape), torch.randn(shape[1])],
            dtype,
        )


@pytest.mark.parametrize(
    ("rectify", "dtype"), [(False, torch.float32), (True, torch.float32), (False, torch.bfloat16)]
)
@pytest.mark.parametrize(("with_plus", "rate"), [(False, 0.4), (True, 0), (True, 0.4)])
def test_layer_norm(agree, rectify, dtype, with_plus, rate):
    def actual(x, bias, gain, shift, plus=None):
        norm = torch.nn.LayerNorm(len(bias), elementwise_affine=False)
        del norm.weight, norm.bias
        norm.weight, norm.bias = gain, shift
        with torch.autocast(x.device.type, enabled=dtype == torch.bfloat16, dtype=torch.bfloat16):
            return ops.layer_norm(norm, Affine(x, bias), plus, ops.Dropout(rate), rectify)

    def expected(x, bias, gain, shift, plus=0):
        if rectify:
            return F.layer_norm(x + bias + plus, bias.shape, gain, shift).relu() * kept(x.shape, rate)
        return F.layer_norm((x + bias) * kept(x.shape, rate) + plus, bias.shape, gain, shift)

    for shape in SHAPES[1:]:
        inputs = [torch.randn(shape), *torch.randn(3, shape[1]), *[torch.randn(shape)] * with_plus]
        agree("Norm", actual, expected, inputs, dtype)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_robin_mix(agree, dtype):
    def expected(b, Az, q, c, rate, exchange):
        return torch.lerp(Az + q + c, rate * q + exchange * c, b)

    for shape in SHAPES:
        agree("Mix", ops.robin_mix, expected, [torch.rand(shape[0], 1), *torch.randn(5, *shape)], dtype)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_gaussian(agree, dtype):
    def actual(mu, log_sigma, mu_bias, log_sigma_bias):
        return ops.sample_gaussian(Affine(mu, mu_bias), Affine(log_sigma, log_sigma_bias))

    def expected(mu, log_sigma, mu_bias, log_sigma_bias):
        posterior = torch.distributions.Normal(mu + mu_bias, (log_sigma + log_sigma_bias).exp())
        kl = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0.0, 1.0))
        return posterior.mean + posterior.stddev * noise.normal(first_key(), *mu.shape), kl.mean()

    for shape in SHAPES:
        agree(
            "Gaussian", actual, expected, [*torch.randn(2, *shape) / 2, *torch.randn(2, shape[1]) / 2], dtype
        )


def test_gates(agree):
    def expected(real, random):
        u, p = noise.uniform(len(real), real.device, first_key()).double()[:, None], (real - 0.8).sigmoid()
        soft = torch.stack([p.log() + u.log(), (1 - p).log() + (1 - u).log()]).softmax(0)[0]
        loss = -(F.logsigmoid(real) + F.logsigmoid(-random)).sum()
        return soft.round().detach() - soft.detach() + soft, loss, p.sum()

    for count in (1, 2501):
        agree(
            "Gates", lambda *both: ops.sample_gates(*both, -0.8), expected, list(4 * torch.randn(2, count, 1))
        )


@pytest.mark.parametrize("heads", [1, 3])
@pytest.mark.parametrize("hard", [False, True])
def test_gated_softmax_on_empty_short_and_long_rows(agree, device, heads, hard):
    mask = torch.rand(9, 700) < torch.tensor([0.003, 0, 1, 0.01, 0.01, 0.04, 0.1, 0.005, 0])[:, None]
    incidence = Incidence(*mask.to(device).nonzero().T, tuple(mask.shape))

    def expected(row_scores, col_scores, gates):
        scores = F.leaky_relu(row_scores[:, None] + col_scores, 0.2).masked_fill(~mask[:, :, None], -1e9)
        w = scores.softmax(1) * scores.new_zeros(*mask.shape, 1).index_put(tuple(mask.nonzero().T), gates)
        return (w / w.sum(1, keepdim=True).clamp(min=0.25))[mask]

    gates = torch.rand(incidence.num_entries, 1) * 0.6  # some rows are at the floor, and some above it
    inputs = [
        2 * torch.randn(9, heads),
        2 * torch.randn(700, heads),
        (gates > 0.4).float() if hard else gates,
    ]
    inputs[0][3], inputs[0][4] = 100, -600  # beyond the range of exp
    agree("GatedSoftmax", lambda *x: ops.gated_softmax(incidence, *x, 0.2, 0.25), expected, inputs)


def test_rows_in_many_blocks(agree, backend, monkeypatch):
    if backend != "torch":
        limit = {"numba": "launch.BLOCK_ELEMENTS", "triton": "MAX_PROGRAMS"}[backend]
        monkeypatch.setattr(f"hypercli.ops.{backend}_backend.{limit}", 3)
    agree(
        "Activation",
        lambda x, bias: ops.gelu(Affine(x, bias), ops.Dropout(0.3)),
        lambda x, bias: F.gelu((x + bias) * kept(x.shape, 0.3)),
        [torch.randn(101, 100), torch.randn(100)],
    )


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_divergence_is_not_hidden(backend, device, dtype):
    x = Affine(torch.tensor([[float("nan"), 1.0]], dtype=dtype, device=device), torch.zeros(2, device=device))
    norm = torch.nn.LayerNorm(2, device=device)
    with torch.autocast(device, torch.bfloat16, dtype == torch.bfloat16):
        outputs = (
            ops.relu(x),
            ops.gelu(x),
            ops.layer_norm(norm, x, rectify=True),
            ops.sample_gaussian(x, x)[0],
        )
    assert all(out[0, 0].isnan() for out in outputs)
