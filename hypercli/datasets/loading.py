"""From a name, a file, a folder or DataFrames to a dataset."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from hypercli.data.dataset import Dataset
from hypercli.data.hypergraph import Hypergraph
from hypercli.data.targets import KIND_OF_TASK, NodeClasses, NodeTargets, no_targets
from hypercli.datasets import cache, store
from hypercli.datasets.augmentation import add_outsiders
from hypercli.datasets.download import DownloadProgress
from hypercli.datasets.generators import generate
from hypercli.datasets.registry import datasets, lookup, protocol_of
from hypercli.errors import InputError, suggestion
from hypercli.io.source import Source

Data: TypeAlias = Dataset | Source | str | Path


def load(
    data: Data,
    *,
    features: bool = True,
    remembered: Source | None = None,
    task: str | None = None,
    progress: DownloadProgress | None = None,
) -> Dataset:
    """Read `data`, and fetch what it lacks.

    With `features=False` a benchmark's separate feature file is not fetched. The column options of
    `remembered` apply where `data` sets none and its files have such a column. `task` is that of the
    saved run that will use the data, and decides the kind of its targets.
    """
    kind = KIND_OF_TASK.get(task or "")
    if isinstance(data, Dataset):
        # The caller may have changed its table in place, and a copy does not count as the stored data.
        return _of_kind(replace(data) if data.stored_fingerprint else data, kind)
    if isinstance(data, Hypergraph):
        return Dataset("the hypergraph", data, no_targets(data.num_nodes, kind))
    source = Source.of(data)
    if kind and source.target not in (None, kind):
        raise InputError(
            f"The run was trained with --target {kind}, not {source.target}. Leave out --target."
        )
    if is_named(source):
        if source.has_options:
            raise InputError(
                f"{source.data!r} is a built-in dataset, which takes no --nodes or column options. "
                f"For a file or folder of that name, write ./{source.data}."
            )
        dataset = _named(str(source.data), progress)
    else:
        for part in source.parts:
            if isinstance(part, str):
                _require_path(part)
        dataset = store.read(source, remembered, kind or source.target or _kind_of(remembered))
    dataset = _of_kind(dataset, kind)
    if dataset.origin.benchmark:
        dataset = replace(dataset, protocol=protocol_of(dataset.origin.benchmark))
    return with_benchmark_features(dataset, progress) if features else dataset


def _kind_of(remembered: Source | None) -> str | None:
    """Runs from before there were other kinds name none."""
    return None if remembered is None else remembered.target or NodeClasses.kind


def _of_kind(dataset: Dataset, kind: str | None) -> Dataset:
    targets = dataset.targets
    if kind is None or not isinstance(targets, NodeTargets) or targets.kind == kind:
        return dataset
    if targets.is_known.any():
        raise InputError(
            f"The targets of {dataset.name} are of the kind {targets.kind!r}, but the run was trained on the "
            f"kind {kind!r}. Pass data of that kind, or with no labels."
        )
    return replace(dataset, targets=no_targets(len(targets.values), kind))


def with_benchmark_features(dataset: Dataset, progress: DownloadProgress | None = None) -> Dataset:
    if dataset.features is None and dataset.origin.benchmark:
        entry = cache.stored_as(lookup(dataset.origin.benchmark))
        if entry.features_file:
            return replace(dataset, features=cache.load_features(entry, progress))
    return dataset


def is_named(source: Source) -> bool:
    if not isinstance(source.data, str):
        return False
    name, _, parameters = source.data.partition(":")
    return source.data in datasets() or (
        bool(parameters) and name in datasets() and datasets()[name].generator
    )


def findable(data: Data) -> Source:
    """The same source, from any working folder. Of data in memory, only its column options remain."""
    if not isinstance(data, Source | str | Path):
        return Source("")
    if (source := Source.of(data)).is_in_memory:
        return replace(source, data="", nodes=None)
    if is_named(source):
        return source
    parts = [Path(part).resolve() for part in source.parts]
    return replace(source, data=parts, nodes=source.nodes and Path(source.nodes).resolve())


def files_of(data: Data | None) -> list[Path]:
    """The user's files that reading it may open."""
    from hypercli.io.readers.folders import data_files

    if not isinstance(data, Source | str | Path) or is_named(source := Source.of(data)):
        return []
    paths = [Path(path) for path in (*source.parts, source.nodes) if isinstance(path, str) and path]
    return [file for path in paths for file in (data_files(path) if path.is_dir() else [path])]


def _require_path(text: str) -> None:
    if is_named(Source(text)):
        raise InputError(
            f"{text!r} is a built-in dataset, which cannot be one of several relations. Give --data once, "
            f"or write ./{text} for a file or folder of that name."
        )
    if not (text and Path(text).exists()):
        hint = "Check the path." if Path(text).suffix or "/" in text else suggestion(text, datasets())
        raise InputError(f"{text!r} is no dataset, file or folder. {hint}")


def _named(name: str, progress: DownloadProgress | None) -> Dataset:
    entry = lookup(name.partition(":")[0])
    if entry.generator:
        return generate(name)
    if entry.augments:
        mixed = add_outsiders(_named(entry.augments, progress))
        return replace(mixed, name=entry.name, origin=replace(mixed.origin, benchmark=entry.name))
    return cache.load_structure(entry, progress)
