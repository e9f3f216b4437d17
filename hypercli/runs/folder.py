"""A run on disk. docs/training.md describes the files."""

import json
import platform
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import safetensors.numpy
import yaml
from pydantic import BaseModel

from hypercli import __version__
from hypercli.errors import InputError
from hypercli.io.files import require_new_folder, sha256, whole_folder
from hypercli.io.reading import reading, require_known_format
from hypercli.io.source import Source
from hypercli.predictors import build_config
from hypercli.registry import name_of, require_trusted
from hypercli.runs import migrations
from hypercli.runs.run import Run, StoredSeed
from hypercli.tasks import TASKS
from hypercli.tasks.base import Schema

FORMAT_VERSION = 3  # which differs from 2 in ROSTERS alone, so that a run without those is written as 2
ROSTERS = {"nodes.arrow": ("node_ids", "degrees"), "groups.arrow": ("edge_ids", "sizes")}  # of large data
Trusted: TypeAlias = Iterable[str | type] | str | type | None
REMEDY = "Restore the run folder from a copy, or train again."


class Provenance(BaseModel):
    """What metrics.json holds beside the report."""

    format_version: int
    task: str
    versions: dict[str, str]
    fingerprint: str
    checksums: dict[str, str]  # not of config.yaml, which users edit to make a preset


def default_path(model: str, dataset: str) -> Path:
    model, dataset = (
        "".join(letter if letter.isalnum() else "-" for letter in name)[:60] for name in (model, dataset)
    )
    return Path("runs") / f"{model}-{dataset}-{datetime.now():%Y%m%d-%H%M%S}"


def save_run(run: Run, replacing: bool = False) -> Run:
    """Write to its path or, if another job took that name meanwhile, beside it."""
    if replacing:
        with whole_folder(run.path, replacing=True) as folder:
            shutil.copytree(
                run.path, folder, symlinks=True, dirs_exist_ok=True
            )  # the user may have added files
            _write(folder, run)
        return run
    for attempt in count(1):
        placed = run.at(run.path if attempt == 1 else Path(f"{run.path}-{attempt}"))
        with suppress(InputError):
            require_new_folder(placed.path)
            with whole_folder(placed.path) as folder:
                _write(folder, placed)
            break
    return placed


def _write(folder: Path, run: Run) -> None:
    (folder / "config.yaml").write_text(yaml.safe_dump(run.report.config, sort_keys=False), encoding="utf-8")
    rosters: dict[str, tuple[str, str]] = {} if isinstance(run.schema.node_ids, list) else ROSTERS
    for name, keys in rosters.items():
        table = pa.table({key: pa.array(getattr(run.schema, key)) for key in keys})
        with pa.ipc.new_file(str(folder / name), table.schema) as file:
            file.write_table(table)
    apart = {key for keys in rosters.values() for key in keys}
    data = {"source": asdict(run.source)} | run.schema.model_dump(mode="json", exclude=apart)
    (folder / "data.json").write_text(json.dumps(data), encoding="utf-8")
    checked = ["data.json", *rosters]
    for seed, stored in run.seeds.items():
        (folder / f"seed-{seed}").mkdir(exist_ok=True)
        weights, split, calibration = files = _files_of(seed)
        for name, arrays in ((weights, stored.weights), (calibration, stored.calibration)):
            # safetensors takes the bytes in the order in which they lie.
            (folder / name).write_bytes(
                safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in arrays.items()})
            )
        np.save(folder / split, stored.split)
        (folder / f"seed-{seed}" / "curve.csv").write_text(stored.curve, encoding="utf-8")
        checked += files
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy", "scikit-learn", "pandas")}
    provenance = Provenance(
        format_version=FORMAT_VERSION if rosters else 2,
        task=run.task,
        versions={"hypercli": __version__, "python": platform.python_version(), **libraries},
        fingerprint=run.fingerprint,
        checksums={name: sha256(folder / name) for name in checked},
    )
    metrics = run.report.model_dump(mode="json") | provenance.model_dump()
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2), encoding="utf-8")


def open_run(path: str | Path, trusted: Trusted = None) -> Run:
    """`trusted` names models of the user's own, whose modules may be imported."""
    path = Path(path)
    if not (metrics_file := path / "metrics.json").is_file():
        raise InputError(
            f"{path} is no run folder: it has no metrics.json. Name the folder that `hyper train` saved."
        )
    with reading(metrics_file, "a run's metrics", REMEDY):
        metrics = json.loads(metrics_file.read_bytes())
        is_format_1 = require_known_format(path, metrics, FORMAT_VERSION) == 1
        provenance = Provenance.model_validate(migrations.provenance(metrics) if is_format_1 else metrics)
        report = TASKS[provenance.task].Report.model_validate(metrics | {"run_dir": str(path)})
    named = [trusted] if isinstance(trusted, str | type) else trusted or ()
    require_trusted(report.model, path, [name_of(model) for model in named])
    config = build_config(report.model, {str(metrics_file): report.config})

    def intact(name: str) -> Path:
        if not (path / name).is_file() or sha256(path / name) != provenance.checksums.get(name):
            raise InputError(f"{path / name} is missing or damaged. {REMEDY}")
        return path / name

    with reading(intact("data.json"), "a run's data record", REMEDY):
        data = json.loads((path / "data.json").read_bytes())
        for name, (ids, counts) in ROSTERS.items() if provenance.format_version == 3 else ():
            table = pa.ipc.open_file(pa.memory_map(str(intact(name)))).read_all()
            data |= {ids: pd.array(table[ids], dtype="str"), counts: table[counts].to_numpy()}
        schema = Schema.model_validate(migrations.schema(data) if is_format_1 else data)
        source = Source(**data["source"] or {"data": ""})
        source = migrations.source(source) if is_format_1 else source
    seeds = {}
    for seed in (record.seed for record in report.runs):
        weights, split, calibration = _files_of(seed)
        curve = path / f"seed-{seed}" / "curve.csv"
        stored = StoredSeed(
            safetensors.numpy.load_file(intact(weights)),
            {} if is_format_1 else safetensors.numpy.load_file(intact(calibration)),
            np.load(intact(split)),
            curve.read_text(encoding="utf-8", errors="replace") if curve.is_file() else "",
        )
        seeds[seed] = migrations.seed(stored, data) if is_format_1 else stored
    return Run(report, config, provenance.task, schema, source, provenance.fingerprint, seeds)


def _files_of(seed: int) -> list[str]:
    return [f"seed-{seed}/{name}" for name in ("weights.safetensors", "split.npy", "calibration.safetensors")]
