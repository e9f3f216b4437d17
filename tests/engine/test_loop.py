import gc
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hypercli.data.scores import Metric
from hypercli.data.splits import Part
from hypercli.engine.devices import Runtime, choose_runtime
from hypercli.engine.loop import Monitor, Training
from hypercli.engine.replay import GraphReplay
from hypercli.engine.side_by_side import side_by_side
from hypercli.errors import TrainingError
from hypercli.predictors import predictor_class
from hypercli.runs.experiment import task_for
from hypercli.runs.presets import resolve_config
from tests.support import NETWORKS, dataset

WAITS_FOR_THE_DEVICE = (
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "unique",
    "repeat_interleave",
    "lift_fresh",
)


def steps_for(model, runtime=None, seed=0, labels=(0, 1) * 50, features=None, split_column=None, **settings):
    random, runtime = np.random.default_rng(0), runtime or choose_runtime("cpu", "torch")
    graph = dataset(
        [random.choice(100, 80, replace=False) for _ in range(100)],
        labels,
        features=features,
        split=split_column,
    )
    config = resolve_config(
        model, graph, overrides={"hidden": 32, "layers": 2, "precision": "float32"} | settings
    )
    task = task_for(graph, config)
    predictor = predictor_class(model)(config, task.objective, runtime, seed)
    return predictor.steps(predictor.transformed(task.training_view(0, task.split(0)), fit=True), runtime)


def starting(steps, on_validation=lambda *_: None):
    return steps.seed, lambda: Training(steps, Monitor(on_validation))


def trained(steps, on_validation=lambda *_: None):
    ((_, training),) = side_by_side([starting(steps, on_validation)], 1, steps.runtime.device)
    return training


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


@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_step_never_waits_and_builds_no_tensor_per_incidence_and_column(model, precision):
    steps = steps_for(model, precision=precision, label_input=0.6)
    steps.train()
    with Recorder() as recorder:
        loss, scores = steps.train(), steps.validate()
    assert torch.cat([loss[None], scores]).isfinite().all()
    assert any("embedding_bag" in name for name in recorder.names)
    assert [name for name in recorder.names if any(word in name for word in WAITS_FOR_THE_DEVICE)] == []
    assert recorder.largest <= 8100 * 4  # incidences × heads


def test_no_node_is_both_shown_and_scored():
    steps = steps_for("healhgnn", label_input=0.6)
    seen = []

    def watch(_, arguments, output):
        output.logits.register_hook(lambda grad: seen.append((arguments[0].shown, grad)))

    (batch,) = steps.loader.batches(Part.TRAIN)
    steps.model.register_forward_hook(watch)
    for _ in range(20):
        steps.train()
    for shown, grad in seen:
        assert torch.equal(shown[batch.rows] < 0, grad.any(1))
        assert (shown[batch.shown < 0] < 0).all()
    assert 0.4 < np.mean([(shown >= 0).sum() / 70 for shown, _ in seen]) < 0.7


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "options", [{}, {"optimiser": "adamw", "schedule": "cosine", "clip_norm": 2.0, "epochs": 4}]
)
def test_the_optimiser_is_torchs_without_decay_on_the_gate_networks(precision, options):
    steps = steps_for("bhygnn", weight_decay=0.1, precision=precision, **options)
    weights = {name: weight.clone() for name, weight in steps.optimiser.weights.items()}
    groups = [{"params": [w], "weight_decay": 0 if ".vba." in name else 0.1} for name, w in weights.items()]
    adam = (torch.optim.AdamW if options else torch.optim.Adam)(groups, steps.config.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, 4)
    for size in (1, 64, 1 / 1024):
        for weight in weights.values():
            weight.grad = size * torch.randn_like(weight).bfloat16().float()
        steps.optimiser.update(
            steps.optimiser.gradients(
                sum((p * weights[name].grad).sum() for name, p in steps.model.named_parameters())
            )
        )
        if options:
            torch.nn.utils.clip_grad_norm_(weights.values(), 2.0)
        adam.step()
        if options:
            schedule.step()
    torch.testing.assert_close(
        {name: steps.optimiser.precise_state_dict()[name] for name in weights}, weights
    )
    matrix = steps.model.network.input.weight
    assert matrix.dtype == getattr(torch, precision)
    assert torch.equal(matrix, steps.optimiser.weights["network.input.weight"].to(matrix.dtype))


@pytest.mark.parametrize("model", ["bhygnn", "healhgnn"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.slow
def test_a_seed_gives_the_same_bits_alone_and_beside_others(model, device):
    runtime, turns = choose_runtime(device, "numba" if device == "cpu" else "triton"), []

    def steps(seed):
        return steps_for(model, runtime, seed, epochs=5 + seed, validate_every=1)

    starts = (starting(steps(seed), lambda seed, _: turns.append(seed)) for seed in range(3))
    together = dict(side_by_side(starts, 2, runtime.device))
    assert turns[:4] == [0, 1, 0, 1]
    for seed in (1, 2):
        single = trained(steps(seed))
        assert single.history.curve == together[seed].history.curve
        torch.testing.assert_close(single.best_weights, together[seed].best_weights, atol=0, rtol=0)
    assert together[1].history.curve[0] != together[2].history.curve[0]


def test_a_failed_run_lets_its_neighbours_finish_and_starts_no_other():
    starts = [
        starting(steps_for("hgnn", seed=seed, epochs=20, lr=lr)) for seed, lr in enumerate((0.01, 1e30, 0.01))
    ]
    finished = []
    with pytest.raises(TrainingError, match="diverged"):
        finished.extend(seed for seed, _ in side_by_side(starts, 2, torch.device("cpu")))
    assert finished == [0]


def test_short_jobs_build_and_capture_nothing():
    runtime = Runtime(torch.device("cpu"), "auto", cuda_graph=True)
    short, long = runtime.for_training(work=1e5, epochs=5), runtime.for_training(work=1e5, epochs=500)
    assert (short.backend, short.cuda_graph, long.backend, long.cuda_graph) == ("torch", False, "numba", True)


@pytest.mark.parametrize("sign", [1, -1])
def test_keeps_the_best_checkpoint_and_stops_early(sign):
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    scores = [50 + sign * gain for gain in (0, 20, 20, 10, 20, 40)]
    validations = zip((0.9, 0.8, 0.5, 0.1, 0.6, 0.0), scores, strict=True)
    steps = SimpleNamespace(
        optimiser=SimpleNamespace(precise_state_dict=model.state_dict),
        config=SimpleNamespace(epochs=100, validate_every=2, patience=3, runs=1),
        objective=SimpleNamespace(metric=Metric("", sign=sign)),
        runtime=choose_runtime("cpu"),
        seed=0,
        phases=(),
        validating=nullcontext,
        train=lambda: model.weight.data.add_(1).sum(),
        validate=lambda: torch.tensor(next(validations)),
    )
    training = trained(steps)
    assert [(row.epoch, row.val_score) for row in training.history.curve] == [
        *zip(range(2, 11, 2), scores, strict=False)
    ]
    assert (training.history.best.epoch, training.best_weights["weight"].item()) == (6, 6)


@pytest.mark.gpu
@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_graph_replay_repeats_bit_for_bit_and_equals_eager_steps(model, backend):
    def fit(cuda_graph):
        runtime = choose_runtime("cuda", backend, cuda_graph)
        with runtime.repeated(list) as (step,):
            assert isinstance(step, GraphReplay) == cuda_graph
        steps = steps_for(model, runtime, precision="bfloat16", epochs=12, validate_every=1)
        return trained(steps).history, steps.model.state_dict()

    (replayed, weights), (_, again), (eager, _) = fit(True), fit(True), fit(False)
    torch.testing.assert_close(weights, again, atol=0, rtol=0)
    assert [check.loss for check in replayed.curve] == pytest.approx(
        [check.loss for check in eager.curve], rel=0.05
    )


@pytest.mark.gpu
def test_a_lane_works_after_a_run_diverged_on_it():
    runtime = choose_runtime("cuda", "triton")

    def fit(diverge):
        steps = steps_for("healhgnn", runtime, epochs=12, validate_every=1)

        def spoil(_, check):
            gc.collect()
            if diverge and check.epoch == 6:  # both graphs are captured by then
                steps.optimiser.weights["network.output.bias"].fill_(float("nan"))

        return trained(steps, spoil).history.curve

    before = fit(False)
    with pytest.raises(TrainingError, match="diverged"):
        fit(True)
    assert fit(False) == before


@pytest.mark.gpu
def test_a_gpu_defaults_to_triton_graphs_and_bfloat16():
    runtime = choose_runtime().for_training(work=1e5, epochs=500)
    assert (runtime.backend, runtime.cuda_graph, runtime.default_precision()) == ("triton", True, "bfloat16")
