from copy import deepcopy

import pytest
import torch

from hypercli import ops
from hypercli.nn.base import Features
from hypercli.nn.external import network_class
from hypercli.nn.statistics import freeze
from hypercli.ops import Incidence
from tests.support import NETWORKS, incidence

pytestmark = pytest.mark.parametrize("name", NETWORKS)
HYPEREDGES = [[0, 1, 2], [2, 3], [1, 3, 4]]


def build(name, **settings):
    torch.manual_seed(0)
    extra = {"bhygnn": {"standardise": True, "gate_rate": 0.9}, "hds": {"period": 2}}.get(name, {})
    return network_class(name)(
        3, 2, network_class(name).Config(**{"hidden": 16, "dropout": 0.1} | extra | settings)
    )


def logits_and_loss(model, x, H):
    """The loss of all phases of training together."""
    output = model(x, H)
    pretraining = sum(phase.loss(Features(x), H) for phase in model.pretraining())
    return output.logits, output.logits.square().sum() + output.penalty + pretraining


@pytest.mark.parametrize(
    ("hyperedges", "num_nodes"),
    [([[0], [1], [0, 1]], 2), ([], 3), ([[0, 1]], 4), ([[0], [1], [2]], 3), ([[0]], 1)],
    ids=[
        "more hyperedges than nodes",
        "no hyperedge",
        "isolated last node",
        "one-member hyperedges",
        "one node",
    ],
)
def test_awkward_hypergraphs_stay_finite(name, hyperedges, num_nodes):
    model = build(name)
    logits, loss = logits_and_loss(model, torch.randn(num_nodes, 3), incidence(hyperedges, num_nodes))
    loss.backward()
    assert logits.shape == (num_nodes, 2)
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("layers", [1, 2])
def test_every_parameter_has_a_gradient(name, layers):
    model = build(name, layers=layers)
    logits_and_loss(model, torch.randn(5, 3), incidence(HYPEREDGES, 5))[1].backward()
    assert [
        key for key, value in model.named_parameters() if value.grad is None or not value.grad.any()
    ] == []


@pytest.mark.parametrize("layers", [1, 2])
def test_asking_for_some_nodes_changes_neither_logits_nor_gradients(name, layers):
    model, x, H = build(name, layers=layers, dropout=0), torch.randn(5, 3), incidence(HYPEREDGES, 5)
    nodes, results = torch.tensor([3, 1]), []
    for logits_of in (lambda: model(x, H, nodes).logits, lambda: model(x, H).logits[nodes]):
        torch.manual_seed(0)
        logits = logits_of()
        grads = torch.autograd.grad(logits.square().sum(), [*model.parameters()], materialize_grads=True)
        results.append([logits, *grads])
    torch.testing.assert_close(*results)


def test_a_repeated_member_counts_once(name):
    model, x = build(name).eval(), torch.randn(2, 3)
    assert torch.equal(model(x, incidence([[0, 0, 1]], 2)).logits, model(x, incidence([[0, 1]], 2)).logits)


def test_a_frozen_model_ignores_unconnected_nodes(name):
    model, x = build(name).eval(), torch.randn(8, 3) * 3
    alone = model(x[:5], incidence(HYPEREDGES, 5)).logits
    larger = incidence([*HYPEREDGES, [5, 6], [6, 7]], 8)
    has_statistics = name in ("bhygnn", "healhgnn")
    assert torch.allclose(model(x, larger).logits[:5], alone, atol=1e-4) != has_statistics
    model(x[:5], incidence(HYPEREDGES, 5))
    freeze(model)
    torch.testing.assert_close(model(x, larger).logits[:5], alone)


def test_sparse_features_equal_dense_ones(name):
    model, H = build(name).eval(), incidence(HYPEREDGES, 5)
    x = torch.randn(5, 3) * (torch.rand(5, 3) < 0.6)
    words = x[:, :2]
    features = Features(x[:, 2:], Incidence(*words.nonzero().T, (5, 2)), words[words != 0][:, None])
    torch.testing.assert_close(model(features, H).logits, model(x, H).logits)


def step_results(model, x, H):
    model = deepcopy(model)  # a step lowers HyGCL's temperature
    with ops.Noise(0, x.device).next_step():
        logits, loss = logits_and_loss(model, x, H)
        return logits, *torch.autograd.grad(loss, model.parameters())


TRITON = (
    pytest.param("triton", "cuda", marks=pytest.mark.gpu) if torch.cuda.is_available() else ("triton", "cpu")
)


@pytest.mark.parametrize(("backend", "device"), [TRITON, ("numba", "cpu")])
@pytest.mark.slow
def test_kernels_take_the_same_training_step(name, backend, device):
    pytest.importorskip(backend)
    model, x, H = (
        build(name, layers=2).to(device),
        torch.randn(5, 3, device=device),
        incidence(HYPEREDGES, 5, device),
    )
    with ops.using(backend):
        fused = step_results(model, x, H)
    torch.testing.assert_close(fused, step_results(model, x, H), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_recomputing_changes_no_bit(name, backend):
    model, x, H = build(name, layers=2), torch.randn(5, 3), incidence(HYPEREDGES, 5)
    calls, results = [], []
    for module in model.modules():
        module.register_forward_pre_hook(lambda *_: calls.append(wanted))
    for wanted in ops.Recompute:
        with ops.using(backend), ops.recomputing(wanted):
            results.append(step_results(model, x, H))
    torch.testing.assert_close(results[:2], results[1:], atol=0, rtol=0)
    recomputed = calls.count(ops.Recompute.LAYERS) > calls.count(ops.Recompute.NOTHING)
    assert recomputed == (name in ("bhygnn", "healhgnn"))
