"""A folder of finished runs' scores, which lets a study or a search go on where it stopped.

Each run is one JSON file, named by a digest of its data, settings, measures and seed. It is written whole
and by one process, so a run that a cluster performs twice still counts once.
"""

import hashlib
import json
import pickle
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hypercli import __version__
from hypercli.data.hypergraph import Hypergraph
from hypercli.errors import InputError, TrainingError
from hypercli.files import require_writable, whole_file
from hypercli.studies.tasks import Failure, Score, Task
from hypercli.studies.workers import Results, Workers
from hypercli.training.config import Config
from hypercli.training.memory import MAX_RUNS_AT_ONCE

FORMAT_VERSION = 1
StudyProgress = Callable[[str, int, int], None]  # what is running, the runs done, the runs in all


class Data:
    """A hypergraph, digested and packed once for all its runs."""

    def __init__(self, graph: Hypergraph):
        self.graph = graph

    @cached_property
    def identity(self) -> list[str | None]:
        """A benchmark is split otherwise than the same hypergraph as a user's data."""
        return [self.graph.fingerprint(), self.graph.benchmark]

    @cached_property
    def packed(self) -> bytes:
        return pickle.dumps(self.graph)


@dataclass(frozen=True)
class Request:
    data: Data
    config: Config
    measures: tuple[str, ...]
    seeds: Sequence[int]

    @cached_property
    def all_settings(self) -> dict[str, Any]:
        return self.config.model_dump(exclude={"seed", "runs"})

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Without defaults, so that a setting which a later release adds leaves the digests as they are."""
        return self.config.model_dump(exclude_defaults=True, exclude={"seed", "runs"})

    def digest(self, seed: int) -> str:
        described = json.dumps([self.data.identity, self.settings, self.measures, seed], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:32]


class Ledger:
    def __init__(self, folder: Path, workers: Workers, progress: StudyProgress | None):
        self.folder, self.workers, self.progress = folder, workers, progress
        self.trained = 0
        require_writable(folder / "score.json")

    def results(
        self, requests: Sequence[Request], title: str, deadline: float | None = None
    ) -> list[Results]:
        """Per request, by seed. What is not stored is run; what is unfinished at `deadline` is left out."""
        known: dict[str, Score | Failure | None] = {}
        pending = {}
        for request in requests:
            new = [seed for seed in request.seeds if request.digest(seed) not in known]
            known |= {request.digest(seed): self._stored(request, seed) for seed in new}
            if deadline is None or time.monotonic() < deadline:
                for task in self._tasks(
                    request, [seed for seed in new if known[request.digest(seed)] is None]
                ):
                    pending[self.workers.submit(task)] = request, task
        self._report(title, known.values())
        try:
            for future in as_completed(pending, deadline and max(deadline - time.monotonic(), 0)):
                request, task = pending[future]
                if error := future.exception():
                    cause = getattr(error, "cause", error)  # Ray wraps it
                    message = (
                        f"A worker failed: {type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
                    )
                    results: Results = dict.fromkeys(task.seeds, Failure(message, TrainingError.exit_status))
                else:
                    results = future.result()
                for seed, result in results.items():
                    known[request.digest(seed)] = result
                    if not isinstance(result, Failure):
                        self._store(request, seed, result)
                self._report(title, known.values())
        except TimeoutError:
            pass
        return [
            {seed: found for seed in request.seeds if (found := known[request.digest(seed)])}
            for request in requests
        ]

    def _tasks(self, request: Request, seeds: list[int]) -> list[Task]:
        size = MAX_RUNS_AT_ONCE if self.workers.on_gpu and "timing" not in request.measures else 1
        groups = (tuple(seeds[start : start + size]) for start in range(0, len(seeds), size))
        return [Task(request.data.packed, request.settings, request.measures, group) for group in groups]

    def _report(self, title: str, results: Iterable[object]) -> None:
        if self.progress:
            done = [result is not None for result in results]
            self.progress(title, sum(done), len(done))

    def _stored(self, request: Request, seed: int) -> Score | None:
        """A damaged record counts as none, and its run is repeated."""
        try:
            record = json.loads((self.folder / f"{request.digest(seed)}.json").read_bytes())
            version, score = record["format_version"], record["score"]
            is_whole = score["seed"] == seed
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.folder} was written by a later release of hyper. Upgrade, or change --out."
            )
        now = request.all_settings
        same_defaults = all(now.get(key, value) == value for key, value in record.get("config", {}).items())
        same_device = "timing" not in request.measures or (score["device"] == "cuda") == self.workers.on_gpu
        return score if is_whole and same_defaults and same_device else None

    def _store(self, request: Request, seed: int, score: Score) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "hypercli": __version__,
            "dataset": request.data.graph.name,
            "config": request.all_settings,
            "score": score,
        }
        with whole_file(self.folder / f"{request.digest(seed)}.json") as draft:
            draft.write_text(json.dumps(record), encoding="utf-8")
        self.trained += 1
