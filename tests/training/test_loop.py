from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hypercli.data.encoding import fit_encoding
from hypercli.data.splits import Part, labels_of, split_nodes
from hypercli.models import MODELS
from hypercli.training.classifier import Classifier, Problem
from hypercli.training.devices import GraphReplay, choose_runtime
from hypercli.training.loop import Steps, fit
from hypercli.training.presets import resolve_config
from tests.support import hypergraph

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
WAITS_FOR_THE_DEVICE = (
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "unique",
    "repeat_interleave",
    "lift_fresh",
)


def steps_for(model, runtime=None, **settings):
    random, runtime = np.random.default_rng(0), runtime or choose_runtime("cpu")
    graph = hypergraph([random.choice(100, 80, replace=False) for _ in range(100)], [0, 1] * 50)
    config = resolve_config(
        model, graph, overrides={"hidden": 32, "layers": 2, "precision": "float32"} | settings
    )
    problem = Problem(graph, config, fit_encoding(graph, np.zeros(100, bool), True), runtime)
    parts = split_nodes(graph, config.split, 0)
    torch.manual_seed(0)
    classifier = Classifier(config, problem.width, 2).to(runtime.device)
    labels = (labels_of(graph, parts, part) for part in (Part.TRAIN, Part.VAL))
    return Steps(classifier, problem.inputs(problem.own_features(0)), *labels, config, runtime)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.largest = set(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        out = function(*args, **(kwargs or {}))
        self.names.add(function.__name__)
        dense = [
            leaf
            for leaf in tree_leaves(out)
            if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided
        ]
        self.largest = max([self.largest, *(tensor.numel() for tensor in dense)])
        return out


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_step_never_waits_and_builds_no_tensor_per_incidence_and_column(model, precision):
    steps = steps_for(model, precision=precision)
    steps.train()
    with Recorder() as recorder:
        loss, scores = steps.train(), steps.validate()
    assert torch.cat([loss[None], scores]).isfinite().all()
    assert any("embedding_bag" in name for name in recorder.names)
    assert [name for name in recorder.names if any(word in name for word in WAITS_FOR_THE_DEVICE)] == []
    assert recorder.largest <= 8000 * 4  # incidences × heads


def test_no_node_is_both_shown_and_scored():
    steps = steps_for("healhgnn")
    seen = []

    def watch(_, arguments, output):
        output.logits.retain_grad()
        seen.append((arguments[1], output.logits))

    steps.model.register_forward_hook(watch)
    for _ in range(20):
        steps.train()
    for shown, logits in seen:
        assert torch.equal(shown[steps.train_nodes] < 0, logits.grad.any(1))
        assert (shown[steps.train_labels < 0] < 0).all()
    assert 0.4 < np.mean([(shown >= 0).sum() / 70 for shown, _ in seen]) < 0.7


def test_the_gate_networks_get_no_weight_decay():
    steps = steps_for("bhygnn", weight_decay=0.01)
    decay = {id(p): group["weight_decay"] for group in steps.optimizer.param_groups for p in group["params"]}
    for name, parameter in steps.model.named_parameters():
        assert decay[id(parameter)] == (0 if ".vba." in name else 0.01)


def test_keeps_the_best_checkpoint_and_stops_early():
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    validations = iter([(0.9, 5), (0.8, 7), (0.5, 7), (0.1, 6), (0.6, 7), (0.0, 10)])
    steps = SimpleNamespace(
        model=model,
        config=SimpleNamespace(epochs=100, validate_every=2, patience=3),
        runtime=choose_runtime("cpu"),
        val_nodes=range(10),
        train=lambda: model.weight.data.add_(1).sum(),
        validate=lambda: torch.tensor(next(validations)),
    )
    result = fit(steps, lambda _: None, lambda: False)
    assert [(check.epoch, check.val_accuracy) for check in result.curve] == [
        (2, 50),
        (4, 70),
        (6, 70),
        (8, 60),
        (10, 70),
    ]
    assert (result.best_epoch, result.weights["weight"].item()) == (6, 6)


@needs_gpu
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_graph_replay_repeats_bit_for_bit_and_equals_eager_steps(model, backend):
    def trained(cuda_graph):
        runtime = choose_runtime("cuda", backend, cuda_graph)
        assert isinstance(runtime.repeated(list), GraphReplay) == cuda_graph
        steps = steps_for(model, runtime, precision="bfloat16", epochs=12, validate_every=1)
        return fit(steps, lambda _: None, lambda: False), steps.model.state_dict()

    (replayed, weights), (_, again), (eager, _) = trained(True), trained(True), trained(False)
    torch.testing.assert_close(weights, again, atol=0, rtol=0)
    assert [check.loss for check in replayed.curve] == pytest.approx(
        [check.loss for check in eager.curve], rel=0.05
    )


@needs_gpu
def test_a_gpu_defaults_to_triton_graphs_and_bfloat16():
    runtime = choose_runtime()
    assert (runtime.backend, runtime.cuda_graph, runtime.default_precision()) == ("triton", True, "bfloat16")
