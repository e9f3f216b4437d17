"""Time a training step plus an evaluation. Each measurement has a process of its own, for its peak memory."""

import resource
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
import torch.nn.functional as F

from benchmarks.cases import hypergraph
from benchmarks.limits import Work
from benchmarks.reference import REFERENCES
from hypercli.cpu import keeping_freed_memory
from hypercli.data.splits import Part, labels_of, split_nodes
from hypercli.training import runs
from hypercli.training.classifier import Classifier, Problem
from hypercli.training.devices import Runtime, choose_runtime, reporting_out_of_memory
from hypercli.training.footprint import peak_bytes
from hypercli.training.memory import available_bytes, plan_runtime
from hypercli.training.presets import resolve_config
from hypercli.training.side_by_side import Job, side_by_side
from hypercli.training.steps import NodeSteps

RUNS = 10
ROUNDS_ON_GPU = 20  # per timing, so that the lanes overlap as they do in a run
LONG_STEP_SECONDS = 30  # such a step is timed once, and warming up would not show in it


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    peak_bytes: float  # beyond the loaded data
    estimated_bytes: float = 0
    operations: int = 0
    traffic: int = 0


def prepare(model: str, name: str, preset: str, settings: dict[str, Any], device: str) -> Problem:
    graph, runtime = hypergraph(name), choose_runtime(device)
    config = resolve_config(
        model, graph, preset, {"precision": runtime.default_precision(), "runs": RUNS} | settings
    )
    graph, _, encoding = runs.prepare(graph, config)
    return Problem(graph, config, encoding, runtime)


def measure(problem_arguments: tuple[Any, ...], plain: bool, seconds: float) -> Timing:
    """Raises TrainingError if it does not fit."""
    problem = prepare(*problem_arguments)
    device, classes = problem.runtime.device, len(problem.graph.classes)
    before = psutil.Process().memory_info()
    if device.type == "cpu":  # an allocation should fail before the system starts killing processes
        resource.setrlimit(resource.RLIMIT_DATA, (int(before.data + 0.95 * available_bytes(device)),) * 2)

    def peak() -> float:
        if device.type == "cuda":
            return torch.cuda.max_memory_reserved(device)
        # Not getrusage, whose peak a process inherits from its parent.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 - before.rss

    with reporting_out_of_memory():
        if plain:
            model = _model(problem)
            return Timing(
                median_seconds(plain_step(problem, model, plain_forward(problem, model)), seconds), peak()
            )
        runtime = plan_runtime(problem, classes)
        with keeping_freed_memory(runtime.keep_memory):
            steps = steps_for(problem, runtime, 0)
            with Work() as work:  # this also builds the kernels
                steps.train()
                steps.validate()
            del steps
            median = _our_seconds(problem, runtime, seconds)
        estimate = peak_bytes(problem, problem.config, classes, runtime)
    return Timing(median, peak(), estimate, work.operations, work.traffic)


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if times[0] > LONG_STEP_SECONDS:
            return times[0]
    return statistics.median(times[1:])


def _labels(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    parts = split_nodes(problem.graph, problem.config.split, 0)
    return labels_of(problem.graph, parts, Part.TRAIN), labels_of(problem.graph, parts, Part.VAL)


def steps_for(problem: Problem, runtime: Runtime, seed: int) -> NodeSteps:
    inputs = problem.inputs(problem.own_features(seed))
    return NodeSteps(_model(problem), inputs, *_labels(problem), problem.config, runtime, seed)


def _model(problem: Problem) -> Classifier:
    torch.manual_seed(0)
    return Classifier(problem.config, problem.width, len(problem.graph.classes)).to(problem.runtime.device)


def _our_seconds(problem: Problem, runtime: Runtime, seconds: float) -> float:
    """Per run, for as many at once as training would have."""
    rounds = ROUNDS_ON_GPU if runtime.device.type == "cuda" else 1
    lanes = [steps_for(problem, runtime, seed) for seed in range(runtime.runs_at_once)]

    def job(train: Callable[[], torch.Tensor], validate: Callable[[], torch.Tensor]) -> Job[None]:
        for _ in range(rounds):
            train()
            scores = validate()
            yield
            scores.tolist()  # waits for the device

    with ExitStack() as graphs:
        calls = [graphs.enter_context(runtime.repeated(steps.train, steps.validate)) for steps in lanes]
        total = median_seconds(
            lambda: list(side_by_side((job(*pair) for pair in calls), len(calls), runtime.device)), seconds
        )
    return total / rounds / len(lanes)


def dense_features(problem: Problem) -> torch.Tensor:
    return torch.as_tensor(problem.own_features(0).whole().toarray(), device=problem.runtime.device)


def plain_forward(problem: Problem, model: Classifier) -> Callable[[], tuple[torch.Tensor, Any]]:
    x, graph, config = dense_features(problem), problem.graph, problem.config
    edge, node = (torch.as_tensor(ends, device=x.device).long() for ends in graph.members.nonzero())
    return lambda: REFERENCES[config.model](model.network, config, x, node, edge, graph.num_edges)


def plain_step(problem: Problem, model: torch.nn.Module, forward: Callable[[], Any]) -> Callable[[], object]:
    config = problem.config
    train, val = (torch.as_tensor(labels, device=problem.runtime.device) for labels in _labels(problem))
    optimizer = torch.optim.Adam(model.parameters(), config.lr, weight_decay=config.weight_decay)

    def step() -> object:
        model.train()
        optimizer.zero_grad()
        logits, penalty = forward()
        (F.cross_entropy(logits, train, ignore_index=-1) + penalty).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            return (forward()[0].argmax(1) == val).sum().item()

    return step
