"""Train a model over some seeds, score it and save the run."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, cast

from hypercli.data.targets import NodeClasses
from hypercli.datasets.download import DownloadProgress
from hypercli.datasets.loading import Data, load
from hypercli.engine.checkpoints import Checkpoints, claim, require_same_job
from hypercli.engine.devices import Runtime, choose_runtime, reporting_out_of_memory
from hypercli.engine.interrupts import stop_request
from hypercli.engine.loop import Monitor, Validation
from hypercli.engine.ranks import Ranks, own_device
from hypercli.errors import Diverged, InputError, TrainingError
from hypercli.io.files import require_new_folder
from hypercli.predictors import build_config, predictor_class
from hypercli.predictors.network import NetworkPredictor
from hypercli.registry import name_of
from hypercli.runs.building import RunBuilder
from hypercli.runs.experiment import Experiment
from hypercli.runs.folder import default_path, open_run, save_run
from hypercli.runs.presets import read_preset, resolve_config
from hypercli.runs.run import Run
from hypercli.settings import RunSettings
from hypercli.tasks.reports import Report, Summary, WholeReport

TrainingProgress = Callable[[Any, int, Validation], None]  # the settings, the seed, its latest validation
log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Raised once the finished runs and the best checkpoint so far are saved."""

    def __init__(self, report: Summary, resume_from: Path):
        self.report, self.resume_from = report, resume_from


def train(
    model: str | type,
    data: Data,
    *,
    preset: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    device: str = "auto",
    backend: str = "auto",
    cuda_graph: bool = True,
    progress: TrainingProgress | None = None,
    download_progress: DownloadProgress | None = None,
    distributed: bool = False,
) -> Report | WholeReport:
    """`settings` override the preset, as in `{"noise": 0.6, "runs": 10}`.

    With `resume`, go on with whatever the same call has done towards `out`, which may be all or nothing.
    With `distributed`, this is the first of `torchrun`'s ranks, and the others call `assist`.
    """
    started = time.monotonic()
    predictor_class(model := name_of(model))
    runtime = (_joined if distributed else choose_runtime)(device, backend, cuda_graph, training=True)
    if distributed and not issubclass(predictor_class(model), NetworkPredictor):
        log.warning(
            f"Only a network, such as bhygnn, can share its training between ranks. The first rank "
            f"trains {model} alone, which is faster without torchrun."
        )
        runtime.ranks.from_first(None)
        runtime = replace(runtime, ranks=Ranks())
    ranks = runtime.ranks
    earlier = _earlier_run(out, resume, model)
    dataset = load(data, progress=download_progress)
    config = resolve_config(model, dataset, preset, settings)
    if resume and out is not None:
        before = earlier.report.config if earlier else Checkpoints(Path(out), {}).stored_job()
        if before:
            given = {
                *(settings or ()),
                *(read_preset(Path(preset)) if preset and Path(preset).is_file() else ()),
            }
            config = _as_started(config, given, before, dataset.targets.task, Path(out))
    with reporting_out_of_memory():
        experiment = Experiment(dataset, config, runtime)
    job = experiment.config.model_dump(mode="json") | {"data": experiment.fingerprint}
    if earlier:
        require_same_job(earlier.path, earlier.report.config | {"data": earlier.fingerprint}, job)
        if not earlier.report.interrupted and len(earlier.report.runs) == config.runs:
            ranks.from_first(None)
            return cast(Report, earlier.report)

    builder, failure = RunBuilder(experiment, data), None
    path = default_path(model, dataset.name) if out is None else Path(out)
    with claim(path, job, resume, ranks) as checkpoints:
        ranks.from_first(job)
        with stop_request() as stop:
            on_validation = partial(progress or (lambda *_: None), experiment.config)
            try:
                with reporting_out_of_memory():
                    for fitted in experiment.fit(
                        experiment.seeds,
                        Monitor(on_validation, partial(_any_stops, ranks, stop), checkpoints, started),
                    ):
                        builder.add(fitted)
            except (TrainingError, KeyboardInterrupt) as error:
                if not builder.seeds:
                    raise
                failure = error
            report = save_run(builder.build(checkpoints.run, stop.is_set()), replacing=bool(earlier)).report
        if stop.is_set():
            raise Interrupted(report, checkpoints.run)
        if failure:
            raise TrainingError(
                f"{failure} The runs that finished are saved in {report.run_dir}."
            ) from failure
        checkpoints.discard()
    return cast(Report, report)


def assist(data: Data, *, device: str = "auto", backend: str = "auto") -> None:
    """Take a share of the steps of the first rank's `train`. It prints and writes nothing."""
    runtime = _joined(device, backend, cuda_graph=False, training=True)
    job: dict[str, Any] | None = runtime.ranks.from_first(None)
    if job is None:
        return
    fingerprint = job.pop("data")
    with reporting_out_of_memory(), stop_request() as stop:
        experiment = Experiment(load(data), build_config(job["model"], {"The first rank": job}), runtime)
        if experiment.fingerprint != fingerprint:
            raise InputError("The data differs from the first rank's. Give every machine the same files.")
        checkpoints = Checkpoints(Path("elsewhere"), job, runtime.ranks)
        monitor = Monitor(should_stop=partial(_any_stops, runtime.ranks, stop), checkpoints=checkpoints)
        try:
            for _ in experiment.fit(experiment.seeds, monitor):
                pass
        except Diverged:  # torchrun ends all ranks once one fails, so wait until the first has said why
            runtime.ranks.from_first(None)


def _joined(device: str, backend: str, cuda_graph: bool, training: bool) -> Runtime:
    runtime = choose_runtime(own_device(device), backend, cuda_graph, training)
    return replace(runtime, ranks=Ranks.joined(runtime.device))


def _any_stops(ranks: Ranks, stop: Event) -> bool:
    """All ranks must stop after the same epoch, though a signal reaches each at another time."""
    if any(stops := ranks.from_all(stop.is_set())):
        stop.set()
    return any(stops)


def _as_started(
    config: RunSettings, given: set[str], before: Mapping[str, Any], task: str, out: Path
) -> RunSettings:
    """A run keeps the defaults of the hardware and the release on which it started."""
    if before["model"] != config.model:
        raise InputError(f"{out} is a run of {before['model']}. Name that model, or change --out.")
    now = config.model_dump(mode="json")
    if "match_unlabelled" not in before:  # an earlier release, with other presets; format 1 had no metric
        before = {"metric": "accuracy" if task == NodeClasses.task else "auto", **before}
        stored = {key: value for key, value in before.items() if key != "data"}
        config = build_config(
            config.model, {str(out): stored, "The options": {key: now[key] for key in given}}
        )
    later = {  # settings that its release did not have, and that a preset may turn on now
        key: field.default for key, field in type(config).model_fields.items() if key not in {*before, *given}
    }
    return config.model_copy(
        update=later | {key: before[key] for key, value in config if value == "auto" and key in before}
    )


def _earlier_run(out: str | Path | None, resume: bool, model: str) -> Run | None:
    """What `resume` goes on from. Any other use of a taken folder is refused."""
    if resume and (out is None or Path(out).name in ("", "..")):
        raise InputError("--resume needs the run's folder. Give its name with --out.")
    if out is None:
        return None
    if Path(out, "metrics.json").exists():
        if resume:
            return open_run(out, model)
        if Checkpoints(Path(out).resolve(), {}).files():
            raise InputError(f"{out} holds an interrupted run. Add --resume, or choose another --out.")
    require_new_folder(Path(out))
    return None
