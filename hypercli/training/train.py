"""Train a model over some seeds, score it and save the run."""

import logging
from bisect import insort
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hypercli.cpu import keeping_freed_memory
from hypercli.data.download import DownloadProgress
from hypercli.data.encoding import Encoding, fit_encoding
from hypercli.data.hypergraph import UNKNOWN, Hypergraph, Integers
from hypercli.data.loading import load
from hypercli.data.source import Source
from hypercli.data.splits import Part, describe_split, labels_of, split_nodes
from hypercli.errors import InputError, TrainingError, quoted
from hypercli.files import require_new_folder, require_writable
from hypercli.training.baselines import baseline_scores
from hypercli.training.calibration import fit_temperature
from hypercli.training.classifier import Classifier, Problem
from hypercli.training.config import Config, config_class
from hypercli.training.devices import Runtime, choose_runtime, reporting_out_of_memory
from hypercli.training.interrupts import stop_request
from hypercli.training.loop import Check, Fit, Steps, fit
from hypercli.training.memory import plan_runtime
from hypercli.training.presets import resolve_config
from hypercli.training.run_folder import DataRecord, default_path, save_run
from hypercli.training.scores import (
    Protocol,
    Report,
    RunScore,
    Spread,
    accuracy,
    published_score,
    summarise,
    test_scores,
)
from hypercli.training.side_by_side import Job, side_by_side

log = logging.getLogger(__name__)
TrainingProgress = Callable[[Config, int, Check], None]  # the settings, the seed, its latest validation


class Interrupted(KeyboardInterrupt):
    """Raised once the finished runs and the best checkpoint so far are saved."""

    def __init__(self, report: Report):
        self.report = report


@dataclass(frozen=True)
class _Run:
    score: RunScore
    fit: Fit
    parts: Integers
    test: tuple[Integers, Integers]  # true and predicted labels
    baselines: dict[str, float | None]


def train(
    model: str,
    data: Hypergraph | Source | str | Path,
    *,
    preset: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    backend: str = "auto",
    cuda_graph: bool = True,
    progress: TrainingProgress | None = None,
    download_progress: DownloadProgress | None = None,
) -> Report:
    """`settings` override the preset, as in `{"noise": 0.6, "runs": 10}`."""
    config_class(model)
    runtime = choose_runtime(device, backend, cuda_graph)
    if out is not None:
        require_new_folder(Path(out))
    graph = data if isinstance(data, Hypergraph) else load(data, progress=download_progress)
    config = resolve_config(model, graph, preset, settings)
    if config.precision == "auto":
        config = config.model_copy(update={"precision": runtime.default_precision()})
    path = default_path(model, graph.name) if out is None else Path(out)
    require_writable(path)

    fingerprint = graph.fingerprint()
    graph, classes, encoding = _prepare(graph, config)
    runs: list[_Run] = []
    failure = None
    with stop_request() as stop:
        try:
            with reporting_out_of_memory():
                problem = Problem(graph, config, encoding, runtime)
                _require_inputs(problem)
                runtime = plan_runtime(problem, len(classes))
                seeds = range(config.seed, config.seed + config.runs)
                jobs = (
                    _run(problem, runtime, len(classes), seed, progress, stop.is_set)
                    for seed in takewhile(lambda seed: seed == config.seed or not stop.is_set(), seeds)
                )
                with keeping_freed_memory(runtime.keep_memory):
                    for run in side_by_side(jobs, runtime.runs_at_once, runtime.device):
                        insort(runs, run, key=lambda run: run.score.seed)
        except (TrainingError, KeyboardInterrupt) as error:
            if not runs:
                raise
            failure = error
        source = None if isinstance(data, Hypergraph) else Source.of(data).absolute()
        source = source and replace(source, id_column=graph.id_column)  # so that new data is matched by name
        record = DataRecord(
            source=source, classes=classes, encoding=encoding, node_ids=graph.node_ids.tolist()
        )
        fits = {run.score.seed: (run.fit, run.parts) for run in runs}
        report = save_run(_report(problem, runtime, runs, path, stop.is_set()), record, fingerprint, fits)
    if isinstance(failure, TrainingError):
        raise TrainingError(f"{failure} The runs that finished are saved in {report.run_dir}.") from failure
    if stop.is_set():
        raise Interrupted(report)
    return report


def _prepare(graph: Hypergraph, config: Config) -> tuple[Hypergraph, list[str], Encoding]:
    """The graph with the model's classes first, those classes, and the feature transform.

    A user's test labels shape neither: a class found only among them is one that the model never saw.
    """
    if len(graph.classes) < 2:
        found = f"only the class {quoted(graph.classes)}" if graph.classes else "no labels"
        raise InputError(
            f"{graph.name} has {found}, and training needs two classes. "
            "Name the labels with --label-column, in a --nodes table or among HIF attributes."
        )
    parts = split_nodes(graph, config.split, config.seed)
    is_test = (parts == Part.TEST) & (graph.benchmark is None)
    seen = np.unique(graph.labels if graph.benchmark else labels_of(graph, parts, Part.TRAIN, Part.VAL))
    classes = [graph.classes[label] for label in seen if label != UNKNOWN]
    if len(classes) < 2:
        raise InputError(
            f"{graph.name}: all training rows have the class {quoted(classes)}. Change the split column."
        )
    if graph.marks is not None:
        is_test |= graph.marks == Part.TEST
    encoding = fit_encoding(graph, is_test, config.structure_features)
    if not graph.benchmark:
        inputs = encoding.describe() or ["none of its own"]
        inputs += ["structure"] * config.structure_features + ["known labels"] * bool(config.label_input)
        log.info(f"Read {graph.describe()}. Features: {'; '.join(inputs)}.")
        if unused := int(((parts == Part.NONE) & (graph.labels != UNKNOWN)).sum()):
            log.info(
                f"{unused:,} labelled rows have an empty split cell and are neither trained on nor scored."
            )
    return graph.with_classes(classes), classes, encoding


def _require_inputs(problem: Problem) -> None:
    if not problem.width and not problem.config.label_input:
        raise InputError(
            f"{problem.graph.name} has no features. Use the default preset, "
            "or --set structure_features=true --set label_input=0.6."
        )


def _run(
    problem: Problem,
    runtime: Runtime,
    num_classes: int,
    seed: int,
    progress: TrainingProgress | None,
    should_stop: Callable[[], bool],
) -> Job[_Run]:
    graph, config = problem.graph, problem.config
    on_check = partial(progress, config, seed) if progress else lambda _: None
    parts = split_nodes(graph, config.split, seed)
    train_labels, val_labels = labels_of(graph, parts, Part.TRAIN), labels_of(graph, parts, Part.VAL)
    features = problem.own_features(seed)
    inputs = problem.inputs(features)
    torch.manual_seed(seed)
    model = Classifier(config, problem.width, num_classes).to(runtime.device)
    steps = Steps(model, inputs, train_labels, val_labels, config, runtime, seed)
    result = yield from fit(steps, on_check, should_stop)

    model.restore(result.weights)
    logits, _ = model.infer(inputs, train_labels)
    val, test = parts == Part.VAL, parts == Part.TEST
    outcome = graph.labels[test], logits[test].argmax(1)
    score = RunScore(
        seed=seed,
        val_accuracy=accuracy(graph.labels[val], logits[val].argmax(1)),
        **test_scores(*outcome),
        best_epoch=result.best_epoch,
        epochs=result.curve[-1].epoch,
        seconds=result.seconds,
        temperature=fit_temperature(logits[val], graph.labels[val]),
        interrupted=result.interrupted,
    )
    on_host = replace(result, weights={name: value.cpu() for name, value in result.weights.items()})
    return _Run(score, on_host, parts, outcome, baseline_scores(graph, features, parts))


def _report(problem: Problem, runtime: Runtime, runs: list[_Run], path: Path, interrupted: bool) -> Report:
    graph, config = problem.graph, problem.config
    baselines = {name: [run.baselines[name] for run in runs] for name in runs[0].baselines}
    return Report(
        model=config.model,
        dataset=graph.name,
        device=str(runtime.device),
        backend=runtime.backend,
        precision=config.precision,
        run_dir=str(path),
        config=config.model_dump(),
        protocol=Protocol(
            split=describe_split(graph, config.split),
            noise=config.noise,
            feature_dim=problem.own_width,
            stratified=graph.benchmark is None and graph.marks is None,
            label_input=bool(config.label_input),
        ),
        **summarise([run.score for run in runs], [run.test for run in runs], graph.classes),
        baselines={name: None if None in scores else Spread.of(scores) for name, scores in baselines.items()},  # type: ignore[arg-type]
        published=published_score(graph, config),
        interrupted=interrupted,
    )
