"""Train a model over some seeds, score it and save the run."""

from bisect import insort
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hypercli.data.download import DownloadProgress
from hypercli.data.hypergraph import Hypergraph, Integers
from hypercli.data.loading import load
from hypercli.data.source import Source
from hypercli.data.splits import Part, describe_split
from hypercli.errors import TrainingError
from hypercli.files import require_new_folder, require_writable
from hypercli.training.baselines import baseline_scores
from hypercli.training.calibration import fit_temperature
from hypercli.training.config import config_class
from hypercli.training.devices import choose_runtime, reporting_out_of_memory
from hypercli.training.interrupts import stop_request
from hypercli.training.loop import Fit
from hypercli.training.presets import resolve_config
from hypercli.training.published import published_scores
from hypercli.training.run_folder import DataRecord, default_path, save_run
from hypercli.training.runs import TrainedRun, Trainer, TrainingProgress
from hypercli.training.scores import (
    Protocol,
    Report,
    RunScore,
    Spread,
    accuracy,
    summarise,
    test_scores,
)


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
    path = default_path(model, graph.name) if out is None else Path(out)
    require_writable(path)

    with reporting_out_of_memory():
        trainer = Trainer(graph, config, runtime)
    runs: list[_Run] = []
    failure = None
    with stop_request() as stop:
        try:
            with reporting_out_of_memory():
                for run in trainer.train(
                    range(config.seed, config.seed + config.runs), _scored, progress, stop.is_set
                ):
                    insort(runs, run, key=lambda run: run.score.seed)
        except (TrainingError, KeyboardInterrupt) as error:
            if not runs:
                raise
            failure = error
        source = None if isinstance(data, Hypergraph) else Source.of(data).absolute()
        source = source and replace(source, id_column=graph.id_column)  # so that new data is matched by name
        record = DataRecord(
            source=source,
            classes=trainer.classes,
            encoding=trainer.encoding,
            node_ids=graph.node_ids.tolist(),
        )
        fits = {run.score.seed: (run.fit, run.parts) for run in runs}
        report = save_run(_report(trainer, runs, path, stop.is_set()), record, graph.fingerprint(), fits)
    if isinstance(failure, TrainingError):
        raise TrainingError(f"{failure} The runs that finished are saved in {report.run_dir}.") from failure
    if stop.is_set():
        raise Interrupted(report)
    return report


def _scored(run: TrainedRun) -> _Run:
    val, test = run.outcome(Part.VAL), run.outcome(Part.TEST)
    score = RunScore(
        seed=run.seed,
        val_accuracy=accuracy(*val),
        **test_scores(*test),
        best_epoch=run.fit.best_epoch,
        epochs=run.fit.curve[-1].epoch,
        seconds=run.fit.seconds,
        temperature=fit_temperature(run.logits[run.parts == Part.VAL], val[0]),
        interrupted=run.fit.interrupted,
    )
    on_host = replace(run.fit, weights={name: value.cpu() for name, value in run.fit.weights.items()})
    return _Run(score, on_host, run.parts, test, baseline_scores(run.graph, run.features, run.parts))


def _report(trainer: Trainer, runs: list[_Run], path: Path, interrupted: bool) -> Report:
    graph, config, runtime = trainer.graph, trainer.config, trainer.runtime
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
            feature_dim=trainer.problem.own_width,
            stratified=graph.benchmark is None and graph.marks is None,
            label_input=bool(config.label_input),
        ),
        **summarise([run.score for run in runs], [run.test for run in runs], graph.classes),
        baselines={name: None if None in scores else Spread.of(scores) for name, scores in baselines.items()},  # type: ignore[arg-type]
        published=published_scores(graph, config).get(config.model),
        interrupted=interrupted,
    )
