"""A user's dataset as a folder of arrays, which opens as memory maps."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hypercli.data.arrays import hashes, with_hashes
from hypercli.data.dataset import Dataset, Origin
from hypercli.data.hypergraph import Hypergraph
from hypercli.data.targets import NodeClasses, NodeLabels, NodeNumbers, NodeTargets

_FIELDS = "dataset.json"


def save_dataset(dataset: Dataset, folder: Path) -> None:
    """With all that takes long to derive: the fingerprint, the ids' hashes and each node's hyperedges."""
    graph, targets, table = dataset.hypergraph, dataset.node_targets, dataset.table
    by_node = graph.members.T.tocsr()
    arrays = {
        "is_member": graph.members.data,
        "members": graph.members.indices,
        "edge_offsets": graph.members.indptr,
        "edges": by_node.indices,
        "node_offsets": by_node.indptr,
        "degree": np.diff(by_node.indptr).astype(np.int64),
        "node_hashes": graph.node_hashes,
        "edge_hashes": hashes(graph.edge_ids),
        "weights": graph.weights,
        "edge_relations": graph.edge_relations,
        "targets": targets.values,
        "split": dataset.split,
        "times": dataset.times,
        "rows": None if table is None else table.index.to_numpy(),
    }
    for name, array in arrays.items():
        if array is not None:
            np.save(folder / f"{name}.npy", array)
    given = getattr(targets, "given_classes", {})
    of_nodes = {"id": graph.node_ids, "given": graph.given_ids, "written": getattr(targets, "written", None)}
    _save_columns(
        folder / "nodes.arrow", {name: cells for name, cells in of_nodes.items() if cells is not None}
    )
    _save_columns(folder / "edges.arrow", {"id": graph.edge_ids})
    _save_columns(folder / "classes.arrow", {"name": list(given), "given": list(given.values())})
    if table is not None:
        _save_columns(folder / "table.arrow", {name: cells.array for name, cells in table.items()})
    fields = {
        "name": dataset.name,
        "fingerprint": dataset.fingerprint(),
        "relations": graph.relations,
        "kind": targets.kind,
        "classes": getattr(targets, "classes", ()),
        "decimal": getattr(targets, "decimal", None),
        "origin": asdict(dataset.origin),
        "table": None if table is None else table.attrs,
    }
    (folder / _FIELDS).write_text(json.dumps(fields), encoding="utf-8")


def open_dataset(folder: Path) -> Dataset:
    """Nothing is read before it is used. A change to an array stays in memory, and never reaches its file."""
    fields = json.loads((folder / _FIELDS).read_bytes())
    arrays = {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in folder.glob("*.npy")}
    nodes, edges = _columns(folder / "nodes.arrow"), _columns(folder / "edges.arrow")
    shape, is_member = (len(edges["id"]), len(nodes["id"])), arrays["is_member"]
    graph = Hypergraph(
        _sorted_matrix(is_member, arrays["members"], arrays["edge_offsets"], shape),
        with_hashes(nodes["id"], arrays["node_hashes"]),
        with_hashes(edges["id"], arrays["edge_hashes"]),
        nodes.get("given"),
        arrays.get("weights"),
        tuple(fields["relations"]),
        arrays.get("edge_relations"),
    )
    by_node = _sorted_matrix(is_member, arrays["edges"], arrays["node_offsets"], shape[::-1])
    vars(graph).update(by_node=by_node, degree=arrays["degree"], shelf=folder.with_name(f".{folder.name}"))
    table = None
    if fields["table"] is not None:
        table = pd.DataFrame(
            _columns(folder / "table.arrow"), pd.Index(arrays["rows"], copy=False), copy=False
        )
        table.attrs = fields["table"]
    dataset = Dataset(
        fields["name"],
        graph,
        _targets(folder, fields, arrays["targets"], nodes.get("written")),
        table=table,
        split=arrays.get("split"),
        origin=Origin(**fields["origin"]),
        times=arrays.get("times"),
    )
    vars(dataset).update(stored_fingerprint=fields["fingerprint"])
    return dataset


def _targets(folder: Path, fields: dict[str, Any], values: np.ndarray, written: Any) -> NodeTargets:
    if fields["kind"] == NodeNumbers.kind:
        return NodeNumbers(values, fields.get("decimal"))
    if fields["kind"] == NodeLabels.kind:
        return NodeLabels(values, tuple(fields["classes"]))
    given = _columns(folder / "classes.arrow")
    return NodeClasses(
        values,
        tuple(fields["classes"]),
        dict(zip(given["name"], given["given"].tolist(), strict=True)),
        written,
    )


def _sorted_matrix(
    data: np.ndarray, indices: np.ndarray, offsets: np.ndarray, shape: Any
) -> sparse.csr_array:
    matrix = sparse.csr_array((data, indices, offsets), shape)
    matrix.has_canonical_format = True  # which SciPy would read the whole file to find out
    return matrix


def _save_columns(path: Path, columns: dict[str, Any]) -> None:
    """The metadata names the columns that have one of Arrow's types in pandas too."""
    frame = pd.DataFrame(columns, copy=False)
    arrow = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.ArrowDtype)]
    table = pa.table(
        {name: pa.array(cells) for name, cells in frame.items()}, metadata={"arrow": json.dumps(arrow)}
    )
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _columns(path: Path) -> dict[str, Any]:
    table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    arrow = set(json.loads(table.schema.metadata[b"arrow"]))
    return {
        name: pd.arrays.ArrowExtensionArray(cells) if name in arrow else cells.to_pandas().array
        for name, cells in zip(table.column_names, table.columns, strict=True)
    }
