"""A heterophilic copy on disk: a folder or one HIF file, with a record of how it was made.

Tables are Parquet, which keeps every id exact and is never run by a spreadsheet.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from hypercli.data.hypergraph import Hypergraph, names
from hypercli.data.readers.benchmarks import checked_features, read_sparse
from hypercli.data.readers.cells import column_key
from hypercli.data.readers.options import ColumnOptions
from hypercli.data.readers.reading import reading
from hypercli.data.registry import lookup
from hypercli.data.splits import Part
from hypercli.errors import InputError
from hypercli.files import whole_file, whole_folder

FORMAT_VERSION = 1
RECORD_FILE, ADDED_FILE, FEATURES_FILE = "augmentation.json", "added.parquet", "features.npz"
HIF_RECORD, HIF_FEATURES = "hyper-augmentation", "hyper-features"


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    source: str
    benchmark: str | None  # whose presets and protocol the copy trains under
    seed: int
    ratio: float
    added_members: int
    classes: list[str]  # in the source's order
    dense_features: bool


def write_folder(graph: Hypergraph, record: Record, path: Path) -> None:
    with whole_folder(path) as folder:
        _pairs(graph, graph.members).to_parquet(folder / "hyperedges.parquet", index=False)
        _pairs(graph, graph.added).to_parquet(folder / ADDED_FILE, index=False)
        _nodes(graph).to_parquet(folder / "nodes.parquet", index=False)
        if graph.features is not None:
            sparse.save_npz(folder / FEATURES_FILE, sparse.csr_array(graph.features))
        (folder / RECORD_FILE).write_text(record.model_dump_json(indent=2), encoding="utf-8")


def write_hif(graph: Hypergraph, record: Record, path: Path) -> None:
    metadata: dict[str, Any] = {HIF_RECORD: record.model_dump()}
    metadata[HIF_RECORD]["added"] = _pairs(graph, graph.added).to_numpy().tolist()
    if graph.features is not None:
        x = sparse.csr_array(graph.features)
        parts = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape}
        metadata[HIF_FEATURES] = {name: np.asarray(values).tolist() for name, values in parts.items()}
    rows = _nodes(graph).replace([np.inf, -np.inf], ["inf", "-inf"]).to_dict("records")
    document = {
        "network-type": "undirected",
        "metadata": metadata,
        "nodes": [
            {
                "node": row.pop("id"),
                "attrs": {name: cell for name, cell in row.items() if pd.notna(cell) and cell != ""},
            }
            for row in rows
        ],
        "edges": [{"edge": edge} for edge in graph.edge_ids],
        "incidences": _pairs(graph, graph.members).set_axis(["edge", "node"], axis=1).to_dict("records"),
    }
    with whole_file(path) as draft:
        draft.write_text(json.dumps(document, default=str), encoding="utf-8")


def restore_folder(graph: Hypergraph, folder: Path, options: ColumnOptions) -> Hypergraph:
    """Give a folder that was read as plain tables what its record adds, if it has one."""
    if not (folder / RECORD_FILE).exists():
        return graph
    with reading(folder / RECORD_FILE, "an augmentation record"):
        fields = json.loads((folder / RECORD_FILE).read_bytes())
        features = read_sparse(folder / FEATURES_FILE) if (folder / FEATURES_FILE).exists() else None
        return _restore(graph, folder, fields, features, options)


def restore_hif(
    graph: Hypergraph, path: Path, metadata: dict[str, Any], options: ColumnOptions
) -> Hypergraph:
    if HIF_RECORD not in metadata:
        return graph
    with reading(path, "an augmented copy"):
        features = None
        if parts := metadata.get(HIF_FEATURES):
            features = sparse.csr_array(
                (parts["data"], parts["indices"], parts["indptr"]), tuple(parts["shape"])
            )
            features.check_format(full_check=True)
        return _restore(graph, path, metadata[HIF_RECORD], features, options)


def _restore(
    graph: Hypergraph,
    path: Path,
    fields: dict[str, Any],
    features: sparse.csr_array | None,
    options: ColumnOptions,
) -> Hypergraph:
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later release of hyper. Upgrade to read it.")
    record = Record.model_validate(fields)
    if record.benchmark:
        lookup(record.benchmark)
    # A feature matrix and a benchmark's protocol belong to the source's nodes, in the source's order.
    if (record.benchmark or features is not None) and options.given.nodes:
        raise InputError(f"{path} is a copy of {record.source} with its own nodes. Leave out --nodes.")
    if features is not None:
        if features.shape[0] != graph.num_nodes:
            raise InputError(f"{path}: its features no longer fit its nodes. Run `hyper augment` again.")
        features = checked_features(path, features.toarray() if record.dense_features else features)
    if graph.label_column == "label":
        graph = graph.with_classes(record.classes)
    return replace(graph, features=features, benchmark=record.benchmark, is_copy=True)


def _pairs(graph: Hypergraph, members: sparse.csr_array) -> pd.DataFrame:
    entries = members.tocoo()
    return pd.DataFrame(
        {"hyperedge": graph.edge_ids[entries.row], "id": graph.node_ids[entries.col]}, dtype="str"
    )


def _nodes(graph: Hypergraph) -> pd.DataFrame:
    """The node table under the default column names, so that the copy needs no options."""
    labels = graph.label_names()
    table = pd.DataFrame({"id": graph.node_ids, "label": labels}, dtype="str")
    if graph.marks is not None:
        table["split"] = names(part.name.lower() if part else "" for part in Part)[graph.marks]
    if graph.table is None:
        return table
    features = graph.table.rename(
        columns=lambda name: f"{name} (feature)" if column_key(name) in ("id", "label", "split") else name
    )
    return pd.concat([table, features.reset_index(drop=True)], axis=1)
