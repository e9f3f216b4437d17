"""The node table: ids, labels, an optional split, and features in the rest."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hypercli.data.hypergraph import Integers
from hypercli.data.readers.cells import as_text, column_named
from hypercli.data.readers.labels import read_labels
from hypercli.data.readers.options import ColumnOptions
from hypercli.data.readers.tables import is_row_counter, read_table, without_totals
from hypercli.data.splits import Part
from hypercli.errors import InputError, quoted

_SPLIT_WORDS = {
    "": Part.NONE,
    **dict.fromkeys(["train", "training"], Part.TRAIN),
    **dict.fromkeys(["val", "valid", "validation"], Part.VAL),
    **dict.fromkeys(["test", "testing"], Part.TEST),
}


@dataclass(frozen=True)
class NodeTable:
    ids: pd.Index
    labels: Integers
    classes: tuple[str, ...]
    marks: Integers | None
    features: pd.DataFrame
    id_column: str
    label_column: str | None

    @property
    def file(self) -> str:
        return str(self.features.attrs["file"])


def read_node_table(path: Path, options: ColumnOptions) -> NodeTable:
    table = read_table(path, [*options.names("id", "label"), "label"])
    if table.empty:
        raise InputError(f"{path} has no rows below its header. Give each node a row.")
    id_column = options.column("id", table)
    if id_column is None:
        following = as_text(table.iloc[:, min(1, table.shape[1] - 1)])
        skips_counter = (
            is_row_counter(table.iloc[:, 0])
            and following.is_unique
            and not following.str.contains(r"^-?\d+\.").any()
        )
        id_column = following.name if skips_counter else table.columns[0]
    nodes = node_table(table, id_column, options)
    if nodes.label_column is None and options.remembered is None:
        raise InputError(
            f"{path} has no column 'label', only {quoted(table.columns, most=20)}. "
            "Name the one with the classes with --label-column."
        )
    return nodes


def node_table(table: pd.DataFrame, id_column: str, options: ColumnOptions) -> NodeTable:
    file, ignored = table.attrs["file"], options.ignored(table)
    label_column = options.column("label", table)
    if not options.names("label"):  # else a column 'label' was a feature of the run, or ignored
        label_column = column_named("label", table.columns)
    split_column = column_named(
        "split", [name for name in table.columns if name not in {*ignored, label_column}]
    )
    if label_column == id_column:
        raise InputError(f"{file}: {id_column!r} would be both id and label. Name the ids with --id-column.")
    unused = [name for name in ignored if name not in (id_column, label_column)]
    table = table.drop(columns=unused).assign(**{id_column: as_text(table[id_column])})
    table = without_totals(
        table, id_column, lambda rows: bool(label_column and any(as_text(rows[label_column])))
    )
    if (nameless := table[id_column] == "").any():
        raise InputError(
            f"{file}, row {nameless.idxmax()}: no id in column {id_column!r}. Fill it in, or remove the row."
        )

    text = as_text(table[label_column]) if label_column else pd.Series("", table.index, "str")
    # New data may hold a few labels only, so only data to train on must look like a set of classes.
    labels, classes = read_labels(text, f"{file}, column {label_column!r}", check=options.remembered is None)
    marks = _marks(table[split_column], file) if split_column else np.zeros(len(table), np.int8)
    features = table.drop(columns=[name for name in (id_column, label_column, split_column) if name])
    first = _first_of_each_id(table[id_column], labels, marks, features, file)
    features = features[first]
    features.attrs = table.attrs
    return NodeTable(
        pd.Index(table[id_column][first]),
        labels[first],
        classes,
        marks[first] if marks.any() else None,
        features,
        id_column,
        label_column,
    )


def _marks(column: pd.Series, file: str) -> Integers:
    words = as_text(column)
    marks = words.str.lower().map(_SPLIT_WORDS)
    if (other := marks.isna()).any():
        raise InputError(
            f"{file}, row {other.idxmax()}: {words[other].iloc[0][:40]!r} in column {column.name!r} is not "
            f"train, val, test or empty. Correct it, or add --ignore-column {column.name}."
        )
    return marks.to_numpy(np.int8)


def _first_of_each_id(
    ids: pd.Series, labels: Integers, marks: Integers, features: pd.DataFrame, file: str
) -> np.ndarray:
    """Rows that repeat another in full are dropped; rows that contradict one are refused."""
    repeats = ids.duplicated().to_numpy()
    if repeats.any():
        rows = pd.concat(
            [ids, pd.Series(labels, ids.index), pd.Series(marks, ids.index), features],
            axis=1,
            ignore_index=True,
        )
        if (conflicts := repeats & ~rows.duplicated()).any():
            row = conflicts.idxmax()
            raise InputError(
                f"{file}, rows {(ids == ids[row]).idxmax()} and {row}: "
                f"the id {ids[row]!r} has two different rows. "
                f"Keep one, or name another column than {ids.name!r} with --id-column."
            )
    return ~repeats
