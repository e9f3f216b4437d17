"""From a name, a file or a folder to a hypergraph."""

from dataclasses import replace
from pathlib import Path

from hypercli.data import cache
from hypercli.data.augmentation import add_outsiders
from hypercli.data.download import DownloadProgress
from hypercli.data.generators import generate
from hypercli.data.hypergraph import Hypergraph
from hypercli.data.registry import datasets, lookup
from hypercli.data.source import Source
from hypercli.errors import InputError, suggestion


def load(
    data: Source | str | Path,
    *,
    features: bool = True,
    remembered: Source | None = None,
    progress: DownloadProgress | None = None,
) -> Hypergraph:
    """Read `data`, and fetch what it lacks.

    With `features=False` a benchmark's separate feature file is not fetched. The column options of
    `remembered` apply where `data` sets none and its files have such a column.
    """
    source = Source.of(data)
    if source.is_named:
        if source.has_options:
            raise InputError(
                f"{source.data!r} is a built-in dataset, which takes no --nodes or column options. "
                f"For a file or folder of that name, write ./{source.data}."
            )
        graph = _named(source.data, progress)
    elif source.data and Path(source.data).exists():
        from hypercli.data.readers.folders import (
            read_path,
        )  # pandas takes longer to import than cora to measure

        graph = read_path(source, remembered)
    else:
        hint = (
            "Check the path."
            if Path(source.data).suffix or "/" in source.data
            else suggestion(source.data, datasets())
        )
        raise InputError(f"{source.data!r} is no dataset, file or folder. {hint}")
    return with_benchmark_features(graph, progress) if features else graph


def with_benchmark_features(graph: Hypergraph, progress: DownloadProgress | None = None) -> Hypergraph:
    if graph.features is None and graph.benchmark:
        dataset = cache.stored_as(lookup(graph.benchmark))
        if dataset.features_file:
            return replace(graph, features=cache.load_features(dataset, progress))
    return graph


def _named(name: str, progress: DownloadProgress | None) -> Hypergraph:
    dataset = lookup(name.partition(":")[0])
    if dataset.generator:
        return generate(name)
    if dataset.augments:
        copy = add_outsiders(_named(dataset.augments, progress))
        return replace(copy, name=dataset.name, benchmark=dataset.name)
    return cache.load_structure(dataset, progress)
