"""Search a model's settings by the validation score, and write the best as a preset.

No trial trains or validates on the test nodes, on which the starting and the best preset are scored.
Trials come in batches of a fixed size from a seeded sampler, so the search is the same on any number of
workers. For the same reason it resumes by starting again: the runs that are stored answer at once.
"""

import math
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import optuna
import pandas as pd
import yaml
from optuna.trial import TrialState
from pydantic import BaseModel

from hypercli.data.dataset import Dataset
from hypercli.data.scores import ACCURACY, decimals
from hypercli.datasets.download import DownloadProgress
from hypercli.datasets.loading import Data, load
from hypercli.errors import InputError, TrainingError
from hypercli.io.files import whole_file
from hypercli.predictors import build_config, predictor_class
from hypercli.registry import name_of
from hypercli.runs.experiment import task_for
from hypercli.runs.presets import resolve_config
from hypercli.settings import RunSettings
from hypercli.studies.hardware import Hardware
from hypercli.studies.held_out import HeldOut, score_preset, with_fixed_test_nodes
from hypercli.studies.jobs import Failure
from hypercli.studies.spaces import Space, read_space
from hypercli.studies.store import PackedDataset, Request, ScoreStore, StudyProgress
from hypercli.studies.workers import open_workers

FIRST_SEED = 1000  # so that no split is also one that `train` or `reproduce` reports on
DEFAULT_TRIALS = 40
LARGEST_DEFAULT_GRID = 100
BATCH = 8
SURVIVORS = 1 / 3


class Trial(BaseModel):
    number: int
    settings: dict[str, Any]
    state: Literal["complete", "pruned", "failed", "unfinished"] = "unfinished"
    scores: list[float] = []  # the validation score of each split that ran
    error: str | None = None

    @property
    def score(self) -> float:
        return float(np.mean(self.scores))

    def config(self, base: RunSettings) -> RunSettings:
        return build_config(base.model, {"The preset": base.model_dump(), "The space": self.settings})


class Search(BaseModel):
    model: str
    dataset: str
    space: str
    seeds: list[int]
    preset: str
    metric: str
    val_score: float
    val_accuracy: float | None  # the same, where that is the metric
    best: Trial
    held_out: HeldOut
    trials: list[Trial]
    runs_trained: int  # by this call; the others were stored

    def frame(self) -> pd.DataFrame:
        """A row per trial."""
        return pd.DataFrame(
            {"trial": trial.number, "state": trial.state, "val_score": trial.score if trial.scores else None}
            | trial.settings
            for trial in self.trials
        )


def tune(
    model: str | type,
    data: Data,
    out: str | Path,
    *,
    space: str | Path = "default",
    preset: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    splits: int = 3,
    hardware: Hardware | None = None,
    progress: StudyProgress | None = None,
    download_progress: DownloadProgress | None = None,
) -> Search:
    """Start from `preset`, with `settings` fixed. The runs are kept in a folder beside `out`."""
    predictor_class(model := name_of(model))
    out, settings = Path(out), dict(settings or {})
    if splits < 1 or (trials is not None and trials < 1) or not (minutes is None or 0 < minutes < 1e6):
        raise InputError("--trials, --minutes and --splits must be above 0, and --minutes below a million.")
    if "runs" in settings:
        raise InputError("A search has no setting runs. Give the runs per trial with --splits.")
    deadline = minutes and time.monotonic() + 60 * minutes
    folder = out.with_name(f"{out.name}.trials")
    dataset = load(data, progress=download_progress)
    _require_replaceable(out, folder / "written.yaml", _heading(model, dataset.name))
    base = resolve_config(model, dataset, preset, settings)
    searched = read_space(space, base, settings)
    task = task_for(dataset, base)  # reports bad data once, and before any worker starts
    dataset, metric = with_fixed_test_nodes(task, dataset), task.objective.metric
    first = base.seed if "seed" in settings else FIRST_SEED
    seeds = list(range(first, first + splits))
    if trials is None:
        small_grid = searched.size <= LARGEST_DEFAULT_GRID
        trials = int(searched.size) if small_grid else 10**6 if minutes else DEFAULT_TRIALS

    request, hardware = Request(PackedDataset(dataset), base, ("validation",), seeds), hardware or Hardware()
    with ExitStack() as workers:
        store = ScoreStore(folder, workers.enter_context(open_workers(hardware)), progress)
        began = time.monotonic()
        start_score = score_preset(request, store, metric, "scoring the starting preset")
        if deadline:  # leave as long again for scoring the best
            deadline -= max(time.monotonic() - began, start_score.seconds)
        tried = _Searcher(request, searched, store, metric.sign).run(trials, deadline)
        complete = [trial for trial in tried if trial.state == "complete"]
        if not complete:
            raise TrainingError(f"No trial finished. The first failed: {tried[0].error}")
        best = max(complete, key=lambda trial: metric.sign * trial.score)
        if any(trial.state == "unfinished" for trial in tried):  # their runs would hold up the scoring
            workers.close()
            store.workers = workers.enter_context(open_workers(hardware))
        best_score = score_preset(
            replace(request, config=best.config(base)), store, metric, "scoring the best preset"
        )
    search = Search(
        model=model, dataset=dataset.name, space=searched.name, seeds=seeds, preset=str(out),
        metric=metric.name, val_score=best.score, val_accuracy=best.score if metric == ACCURACY else None,
        best=best, trials=tried, runs_trained=store.trained,
        held_out=HeldOut.of(task, start_score, best_score),
    )  # fmt: skip
    _write_preset(search, _preset_values(best.config(base), dataset), out, folder / "written.yaml")
    return search


class _Searcher:
    """A trial runs a third of the splits, and the rest only if it is then in the best third so far."""

    def __init__(self, request: Request, space: Space, store: ScoreStore, sign: int):
        self.request, self.space, self.store, self.sign = request, space, store, sign
        self.early = math.ceil(len(request.seeds) / 3)
        self.trials: list[Trial] = []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=BATCH, constant_liar=True)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)

    def run(self, budget: int, deadline: float | None) -> list[Trial]:
        """The starting preset goes first, if the space has it. The deadline waits for one complete trial."""
        start = {key: getattr(self.request.config, key) for key in self.space.distributions}
        queue = [start] if self.space.contains(self.request.config) else []
        if self.space.size <= min(budget, 10_000):
            queue += [point for point in self.space.grid() if point not in queue]
            budget = len(queue)
        for point in queue:
            self.study.enqueue_trial(point)
        while len(self.trials) < budget:
            has_result = any(trial.state == "complete" for trial in self.trials)
            is_late = deadline is not None and time.monotonic() >= deadline
            if is_late if has_result else len(self.trials) > 2 * BATCH:
                break
            size = min(BATCH if self.trials else 1, budget - len(self.trials))
            self._batch(size, f"of {budget}" if budget < 10**6 else "", deadline if has_result else None)
        return self.trials

    def _batch(self, size: int, of_all: str, deadline: float | None) -> None:
        asked = [self.study.ask(self.space.distributions) for _ in range(size)]
        batch = [Trial(number=trial.number, settings=trial.params) for trial in asked]
        self.trials += batch
        title = f"trials {batch[0].number + 1}-{len(self.trials)} {of_all}"
        self._run_splits(batch, self.early, title, deadline)
        early = [
            self.sign * np.mean(trial.scores[: self.early])
            for trial in self.trials
            if len(trial.scores) >= self.early
        ]
        for trial in batch:
            is_waiting = trial.state == "unfinished" and len(trial.scores) == self.early
            if is_waiting and self.sign * trial.score < np.quantile(early, 1 - SURVIVORS):
                trial.state = "pruned"
        self._run_splits(batch, len(self.request.seeds), title, deadline)
        for handle, trial in zip(asked, batch, strict=True):
            if trial.state == "complete":
                self.study.tell(handle, self.sign * trial.score)
            else:  # the sampler learns to avoid pruned trials, and would ignore failed ones
                handle.report(self.sign * trial.score if trial.state == "pruned" else -math.inf, step=0)
                self.study.tell(handle, state=TrialState.PRUNED)

    def _run_splits(self, batch: list[Trial], count: int, title: str, deadline: float | None) -> None:
        base, running, requests = self.request.config, [], []
        for trial in (trial for trial in batch if trial.state == "unfinished"):
            try:
                config = trial.config(base)
            except InputError as error:
                trial.state, trial.error = "failed", str(error)
                continue
            running.append(trial)
            requests.append(replace(self.request, config=config, seeds=self.request.seeds[:count]))
        for trial, results in zip(running, self.store.results(requests, title, deadline), strict=True):
            trial.scores = [
                result["validation"] for result in results.values() if not isinstance(result, Failure)
            ]
            if failures := [result for result in results.values() if isinstance(result, Failure)]:
                trial.state, trial.error = "failed", failures[0].message
            elif len(trial.scores) == len(self.request.seeds):
                trial.state = "complete"


def _require_replaceable(out: Path, last_written: Path, heading: str) -> None:
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"A preset is YAML. End the name {out} in .yaml.")
    if out.exists() and not (
        out.is_file() and last_written.is_file() and out.read_bytes() == last_written.read_bytes()
    ):
        raise InputError(
            f"{out} exists and is not as `hyper tune` wrote it, so it stays. Choose another --out."
        )

    if out.exists() and not out.read_text(encoding="utf-8").startswith(heading):
        raise InputError(f"{out} was tuned for another model or dataset, so it stays. Choose another --out.")


def _heading(model: str, dataset: str) -> str:
    return f"# Written by `hyper tune` for {model} on {dataset!a}.\n"


def _preset_values(config: RunSettings, dataset: Dataset) -> dict[str, Any]:
    """It names the protocol only where the search departed from it, so that other data keeps its own."""
    protocol = {"split", "noise", "feature_dim"}
    values = config.model_dump(mode="json", exclude={"seed", "runs"})
    others = {key: value for key, value in values.items() if key not in protocol}
    usual = resolve_config(config.model, dataset, None, others, from_file=True)
    return {key: value for key, value in values.items() if key in others or value != getattr(usual, key)}


def _write_preset(search: Search, values: dict[str, Any], out: Path, last_written: Path) -> None:
    count = sum(trial.state != "unfinished" for trial in search.trials)
    first, last = search.seeds[0], search.seeds[-1]
    heading = _heading(search.model, search.dataset)
    text = (
        f"{heading}# The best of {count} trials.\n"
        f"# Searched: {', '.join(search.best.settings)}.\n"
        f"# Validation score {search.val_score:.{decimals(search.metric)}f} on the seeds {first} to {last}.\n"
        f"# {search.held_out.text()}\n"
    ) + yaml.safe_dump(values, sort_keys=False)
    _require_replaceable(out, last_written, heading)
    with whole_file(out) as draft, whole_file(last_written) as copy:
        for path in (draft, copy):
            path.write_text(text, encoding="utf-8")
