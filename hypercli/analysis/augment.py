"""Write a heterophilic copy, and measure what it changed."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hypercli.analysis.homophily import mean_edge_homophily
from hypercli.data import copies
from hypercli.data.augmentation import add_outsiders
from hypercli.data.download import DownloadProgress
from hypercli.data.loading import load, with_benchmark_features
from hypercli.data.source import Source
from hypercli.errors import InputError, StorageError
from hypercli.files import require_new_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Augmented:
    source: str
    out: str
    seed: int
    ratio: float
    added_members: int
    edge_homophily_before: float | None
    edge_homophily_after: float | None


def augment(
    data: Source | str | Path,
    out: str | Path,
    *,
    ratio: float = 1.0,
    seed: int = 0,
    download_progress: DownloadProgress | None = None,
) -> Augmented:
    """`out` is a new folder or, if its name ends in .json, a new HIF file."""
    out = Path(out)
    as_hif = out.suffix.lower() == ".json"
    if as_hif and out.exists():
        raise InputError(f"{out} already exists and is left as it is. Choose another --out.")
    require_new_folder(out)
    graph = load(data, features=False, progress=download_progress)
    if not graph.benchmark:
        log.info(f"Read {graph.describe()}.")
        log.warning(
            "The added members are chosen by label, so the copy is for experiments, not for predictions."
        )
    mixed = add_outsiders(graph, ratio, seed)
    try:
        mixed = replace(mixed, features=with_benchmark_features(graph, download_progress).features)
    except StorageError:
        log.warning(
            f"The features of {graph.name} could not be fetched. Training on the copy will fetch them."
        )
    record = copies.Record(
        source=graph.name,
        benchmark=graph.benchmark,
        seed=seed,
        ratio=ratio,
        added_members=mixed.num_incidences - graph.num_incidences,
        classes=list(graph.classes),
        dense_features=isinstance(mixed.features, np.ndarray),
    )
    (copies.write_hif if as_hif else copies.write_folder)(mixed, record, out)
    return Augmented(
        graph.name,
        str(out),
        seed,
        ratio,
        record.added_members,
        mean_edge_homophily(graph),
        mean_edge_homophily(mixed),
    )
