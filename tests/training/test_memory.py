from dataclasses import replace

import pytest
import torch

from benchmarks.step import prepare, steps_for
from hypercli.errors import TrainingError
from hypercli.ops import Recompute
from hypercli.training import footprint, memory


def measured_peak(steps):
    with torch.profiler.profile(profile_memory=True) as profile:
        steps.train()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return torch.tensor(changes).cumsum(0).max().item()


@pytest.mark.parametrize("model", ["bhygnn", "healhgnn"])
def test_the_miniature_predicts_the_peak_with_and_without_recomputing(model, monkeypatch):
    monkeypatch.setattr(footprint, "FIXED_BYTES", 0)
    problem = prepare(
        model, "skewed", "paper", {"hidden": 64, "layers": 4, "feature_dim": 4, "precision": "float32"}, "cpu"
    )
    peaks = []
    for recompute in Recompute:
        runtime = replace(problem.runtime, backend="numba", recompute=recompute)
        peaks.append(measured_peak(steps_for(problem, runtime, 0)))
        assert peaks[-1] < footprint.peak_bytes(problem, problem.config, 4, runtime) < 1.7 * peaks[-1]
    assert peaks[2] < 0.6 * peaks[0] < footprint.rough_bound(problem, 4)
    assert (peaks[1] < 0.9 * peaks[0]) == (model == "healhgnn")


def test_a_wide_model_is_sized_from_narrow_ones(monkeypatch):
    problem = prepare(
        "healhgnn", "skewed", "paper", {"hidden": 192, "layers": 2, "precision": "float32"}, "cpu"
    )
    runtime = replace(problem.runtime, backend="torch")
    direct = footprint.peak_bytes(problem, problem.config, 4, runtime)
    monkeypatch.setattr(footprint, "PROBE_WIDTH", 32)
    assert footprint.peak_bytes(problem, problem.config, 4, runtime) == pytest.approx(direct, rel=0.01)


def test_recomputes_only_where_memory_is_short_and_refuses_where_that_is_not_enough(monkeypatch):
    problem = prepare("healhgnn", "skewed", "paper", {"precision": "float32"}, "cpu")
    plans = []
    for free in (5e9, 1.5e9, 1.1e9, 0.8e9):
        monkeypatch.setattr(memory, "available_bytes", lambda _, free=free: free)
        plans.append(memory.plan_runtime(problem, 4))
    assert [(plan.keep_memory, plan.recompute) for plan in plans] == [
        (True, 0),
        (False, 0),
        (False, 1),
        (False, 2),
    ]
    monkeypatch.setattr(memory, "available_bytes", lambda _: 0.5e9)
    with pytest.raises(TrainingError, match="With --set hidden=128 it would need"):
        memory.plan_runtime(problem, 4)
