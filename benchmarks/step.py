"""Time a training step plus an evaluation. Each measurement has a process of its own, for its peak memory."""

import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cases import hypergraph
from benchmarks.reference import REFERENCES
from hypercli.data.encoding import fit_encoding
from hypercli.data.splits import Part, labels_of, split_nodes
from hypercli.training.classifier import Classifier, Problem
from hypercli.training.devices import WARM_UP_CALLS, choose_runtime, reporting_out_of_memory
from hypercli.training.loop import Steps
from hypercli.training.memory import available_bytes, estimate_bytes
from hypercli.training.presets import resolve_config


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    peak_bytes: float  # beyond the loaded data
    estimated_bytes: float
    matrix_flops: int
    hidden: int


def prepare(model: str, name: str, preset: str, settings: dict[str, Any], device: str) -> Problem:
    graph, runtime = hypergraph(name), choose_runtime(device)
    config = resolve_config(model, graph, preset, {"precision": runtime.default_precision()} | settings)
    encoding = fit_encoding(graph, np.zeros(graph.num_nodes, bool), config.structure_features)
    return Problem(graph, config, encoding, runtime)


def measure(problem_arguments: tuple[Any, ...], plain: bool, seconds: float) -> Timing:
    """Raises TrainingError if it does not fit."""
    problem = prepare(*problem_arguments)
    device, classes = problem.runtime.device, len(problem.graph.classes)
    estimate, before = estimate_bytes(problem, problem.config, classes), psutil.Process().memory_info()
    if device.type == "cpu":  # an allocation should fail before the system starts killing processes
        resource.setrlimit(resource.RLIMIT_DATA, (int(before.data + 0.95 * available_bytes(device)),) * 2)
    with reporting_out_of_memory():
        torch.manual_seed(0)
        model = Classifier(problem.config, problem.width, classes).to(device)
        step = (_plain_step if plain else _our_step)(problem, model)
        with FlopCounterMode(display=False) as counter:
            step()
        for _ in range(WARM_UP_CALLS + 1 if device.type == "cuda" else 0):
            step()
        times: list[float] = []
        while len(times) < 2 or sum(times) < seconds:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
    if device.type == "cuda":
        peak = torch.cuda.max_memory_reserved(device)
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before.rss
    hidden = problem.config.model_dump()["hidden"]
    return Timing(statistics.median(times), peak, estimate, counter.get_total_flops(), hidden)


def matrix_rate(device: str) -> float:
    """The best FLOP/s of a large matrix product in the default precision."""
    runtime = choose_runtime(device)
    size = 8192 if runtime.device.type == "cuda" else 2048
    x = torch.randn(size, size, device=runtime.device, dtype=getattr(torch, runtime.default_precision()))
    times = []
    for _ in range(8):
        start = time.perf_counter()
        (x @ x)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)


def _labels(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    parts = split_nodes(problem.graph, problem.config.split, 0)
    return labels_of(problem.graph, parts, Part.TRAIN), labels_of(problem.graph, parts, Part.VAL)


def _our_step(problem: Problem, model: Classifier) -> Callable[[], object]:
    steps = Steps(
        model, problem.inputs(problem.own_features(0)), *_labels(problem), problem.config, problem.runtime
    )
    train, validate = problem.runtime.repeated(steps.train), problem.runtime.repeated(steps.validate)
    return lambda: (train(), validate().tolist())  # reading the result waits for the device


def plain_forward(problem: Problem, model: Classifier) -> Callable[[], tuple[torch.Tensor, Any]]:
    own, graph, config = problem.own_features(0), problem.graph, problem.config
    x = torch.as_tensor(np.hstack([own.sparse.toarray(), own.dense]), device=problem.runtime.device)
    edge, node = (torch.as_tensor(ends, device=x.device).long() for ends in graph.members.nonzero())
    return lambda: REFERENCES[config.model](model.network, config, x, node, edge, graph.num_edges)


def _plain_step(problem: Problem, model: Classifier) -> Callable[[], object]:
    forward, config = plain_forward(problem, model), problem.config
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
