"""The relay against its definition, and how far it carries."""

import numpy as np
import pytest
import torch

from hypercli import load
from hypercli.additions.relay import soft_maximum
from hypercli.engine.loaders import FullBatchLoader
from tests.engine.test_sampling import chain, require_as_the_full_pass, steps_for
from tests.support import incidence

HYPEREDGES = [[0, 1, 2], [2, 3], [3], [1, 3, 4], []]  # node 5 is isolated


def test_it_is_a_softmax_over_a_node_and_its_neighbours():
    z = torch.randn(6, 3, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    H = torch.tensor([[float(v in members) for members in HYPEREDGES] for v in range(6)], dtype=z.dtype)
    shares = torch.eye(6) + (H / H.sum(1, keepdim=True)).nan_to_num() @ (H / H.sum(0)).nan_to_num().T
    weights = (shares.log()[:, :, None] + 2 * z).softmax(1)
    torch.testing.assert_close(soft_maximum(z, incidence(HYPEREDGES, 6), 2), (weights * z).sum(1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_extreme_states_and_their_gradients_stay_finite(dtype):
    z = torch.tensor([[-500, 500], [-500, -500]] * 3, dtype=dtype, requires_grad=True)
    carried = soft_maximum(z, incidence(HYPEREDGES, 6), 100)
    assert carried.flatten().tolist() == pytest.approx([-500, 500] * 5 + [-500, -500], rel=0.02)
    assert torch.autograd.grad(carried.sum(), z)[0].sum(0).tolist() == pytest.approx([6, 6], rel=0.02)


def test_samples_and_pieces_give_the_full_pass(monkeypatch):
    require_as_the_full_pass("healhgnn", chain(related=True), monkeypatch, layers=2, relay=2)


@pytest.mark.parametrize(
    ("shape", "layers", "relay", "arrives"),
    [
        ("path", 10, 16, True),
        ("ring", 10, 16, True),
        ("dumbbell", 10, 16, True),
        ("path", 9, 16, False),
        ("path", 10, 0, False),
    ],
)
def test_before_any_training_a_class_arrives_after_ten_hops(shape, layers, relay, arrives):
    data = load(f"transfer:shape={shape},distance=10,copies=60")
    steps, view = steps_for("healhgnn", data, layers=layers, relay=relay, epochs=1)
    (batch,) = FullBatchLoader.of(view, torch.device("cpu")).batches(None)
    with torch.no_grad():
        states = steps.model.eval()(batch).embeddings.numpy()
    first, second = (states[data.labels == label] for label in (0, 1))
    gap, spread = np.linalg.norm(first.mean(0) - second.mean(0)), np.linalg.norm(first.std(0))
    assert gap > 1.5 * spread if arrives else gap < 0.7 * spread
