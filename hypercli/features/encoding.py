"""The fitted transform from a hypergraph's columns to feature matrices, which a run saves."""

from __future__ import annotations

import logging
import weakref
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import sparse

from hypercli.data.arrays import Mask, Matrix
from hypercli.data.dataset import Dataset
from hypercli.errors import InputError, quoted
from hypercli.features import leaks
from hypercli.features.cells import FIRST_MISSING, MISSING, Cells
from hypercli.features.columns import Column, fit_column
from hypercli.features.kinds.vectors import is_vector, places_of, vector_named
from hypercli.features.matrix import FeatureMatrix
from hypercli.features.ranges import Range
from hypercli.io.cells import column_named
from hypercli.io.numbers import Mark

LABELLED_ROWS_ONLY, OTHER_VALUES = "filled on labelled rows only", "other values on labelled rows"
log = logging.getLogger(__name__)
# The cells that `fit_encoding` parsed, by the ids of encoding and table, until `encode` takes them over.
_parsed: dict[tuple[int, int], dict[str, Cells]] = {}


class Encoding(BaseModel):
    columns: dict[str, Column] = {}
    left_out: dict[str, str] = {}  # column → reason
    matrix_width: int = 0  # of features that came as a matrix
    matrix_range: Range | None = None  # of its entries other than 0
    missing: tuple[str, ...] = FIRST_MISSING  # the words for a missing value

    def encode(self, dataset: Dataset, is_new: Mask | None = None) -> tuple[FeatureMatrix, list[str]]:
        """What the nodes say of themselves, and the name of the user's column behind each column of that.

        Columns are matched by name. Data other than that of training comes with `is_new`, and is refused
        where a column has changed.
        """
        width = 0 if dataset.features is None else dataset.features.shape[1]
        if self.matrix_width and width != self.matrix_width:
            raise InputError(
                f"The run needs a matrix of {self.matrix_width:,} features, but {dataset.name} has "
                f"{width:,}. Use data with the run's features."
            )
        sparse_parts = [sparse.csr_array((dataset.hypergraph.num_nodes, 0))]
        dense_parts: list[np.ndarray] = [np.zeros((dataset.hypergraph.num_nodes, 0), np.float32)]
        of_sparse: list[str] = []
        of_dense: list[str] = []
        if self.matrix_width and dataset.features is not None:
            matrix = self._bounded(dataset.features, dataset.name, check=is_new is not None)
            (sparse_parts if sparse.issparse(matrix) else dense_parts).append(matrix)
            (of_sparse if sparse.issparse(matrix) else of_dense).extend(f"feature {n}" for n in range(width))
        for (name, column), cells in zip(self.columns.items(), self._cells_in(dataset), strict=True):
            if is_new is not None:
                column.require_as_in_training(cells, is_new)
            sparse_part, dense_part = column.encode(cells)
            if sparse_part is not None:
                sparse_parts.append(sparse_part.tocsc())  # whose size does not grow with the empty rows
                of_sparse += [name] * sparse_part.shape[1]
            if dense_part is not None:
                dense_parts.append(dense_part.astype(np.float32))
                of_dense += [name] * dense_part.shape[1]
        stacked = sparse.hstack([part.tocsc() for part in sparse_parts], format="csc", dtype=np.float32)
        dense = np.hstack(dense_parts, dtype=np.float32)
        return FeatureMatrix(sparse.csr_array(stacked), dense), of_sparse + of_dense

    def forget_cells(self, dataset: Dataset) -> None:
        """For a caller that has the encoded columns from elsewhere."""
        _parsed.pop((id(self), id(dataset.table)), None)

    def _cells_in(self, dataset: Dataset) -> Iterator[Cells]:
        """The cells of each of `columns`."""
        present = [] if dataset.table is None else list(dataset.table.columns)
        parsed = _parsed.pop((id(self), id(dataset.table)), {})
        matches = {name: column_named(name, present) for name in self.columns if name not in parsed}
        for vector in {vector_named(name) for name, match in matches.items() if match is None}:
            if match := column_named(vector, present):
                places = places_of(self.cells_of(dataset, match), vector)
                parsed |= {cells.name: cells for cells in places}
        if lacking := [name for name, match in matches.items() if match is None and name not in parsed]:
            raise InputError(
                f"{dataset.name} lacks the feature columns {quoted(lacking)}, which the run was trained on. "
                "Pass a node table that has them with --nodes."
            )
        for name, column in self.columns.items():
            decimal = getattr(column, "decimal", None)
            yield parsed.pop(name) if name in parsed else self.cells_of(dataset, matches[name], decimal)

    def cells_of(self, dataset: Dataset, name: str | None, decimal: Mark | None = None) -> Cells:
        assert dataset.table is not None
        attrs = dataset.table.attrs
        file, kind = attrs.get("file", dataset.name), attrs.get("kinds", {}).get(name)
        return Cells(dataset.table[name], file, attrs.get("decimal", decimal), self.missing, kind)

    def _bounded(self, x: Matrix, name: str, check: bool) -> Matrix:
        if (bounds := self.matrix_range) is None:
            return x
        if check and bounds.was_left_by(_entries(x)):
            raise InputError(
                f"The feature matrix of {name} is not on the scale that it had in training. "
                "Pass it on that scale, or train again."
            )
        if isinstance(x, np.ndarray):
            return bounds.clip(x).astype(np.float32)
        return sparse.csr_array((bounds.clip(x.data), x.indices, x.indptr), x.shape)

    def describe(self) -> list[str]:
        groups = defaultdict(list)
        for name, column in self.columns.items():
            groups[column.title].append(name)
        for name, reason in self.left_out.items():
            groups[f"left out ({reason})"].append(name)
        phrases = [
            f"{kind} {quoted(members)}" + (f" ({len(members):,} columns)" if len(members) > 8 else "")
            for kind, members in groups.items()
        ]
        return ([f"a matrix of {self.matrix_width:,} columns"] if self.matrix_width else []) + phrases


def fit_encoding(dataset: Dataset, is_test: Mask, match_unlabelled: bool = True) -> Encoding:
    """Decide how to take each column. The labels of test nodes are not looked at."""
    width = 0 if dataset.features is None else dataset.features.shape[1]
    encoding = Encoding(matrix_width=width, missing=MISSING)
    if dataset.features is not None and len(entries := _entries(dataset.features)):
        # A matrix is ready to use, and its columns may differ in scale: so its whole span is in range.
        limit = 2 * float(np.abs(entries).max())
        encoding.matrix_range = Range(low=-limit, high=limit)
    if dataset.table is None:
        return encoding

    columns = []
    for name in dataset.table.columns:
        cells = encoding.cells_of(dataset, name)
        columns += places_of(cells, cells.name) if is_vector(cells) else [cells]
    blank = np.ones(dataset.hypergraph.num_nodes, bool)
    for cells in columns:
        blank &= ~cells.filled[cells.codes]
    is_known = dataset.node_targets.is_known
    labelled, labels = is_known & ~is_test, leaks.as_classes(dataset.node_targets.only(~is_test))
    has_row = dataset.table.index >= 0
    if not has_row.all():
        log.warning(
            f"{(~has_row).sum():,} nodes have no row in {dataset.table.attrs['file']} and so no features. "
            "Their predictions may be worse than the test score."
        )
    to_predict = leaks.rows_to_predict(~is_known & ~is_test & has_row, blank)
    to_match = to_predict & match_unlabelled
    for cells in columns:
        if leaks.comes_with_the_label(cells, labelled, labels, to_predict):
            encoding.left_out[cells.name] = LABELLED_ROWS_ONLY
        elif isinstance(fitted := fit_column(cells), str):
            encoding.left_out[cells.name] = fitted
        elif (column := leaks.without_labelled_values(cells, fitted, labelled, labels, to_match)) is None:
            encoding.left_out[cells.name] = OTHER_VALUES
        else:
            column.coverage = cells.counts[column.usable(cells)].sum() / dataset.hypergraph.num_nodes
            encoding.columns[cells.name] = column
            if leaks.determines_the_label(cells, column, labelled, labels):
                log.warning(
                    f"{cells.place} determines the label by itself. "
                    "If it was derived from the label, drop it with --ignore-column."
                )
    key = id(encoding), id(dataset.table)
    _parsed[key] = {cells.name: cells for cells in columns if cells.name in encoding.columns}
    for owner in (encoding, dataset.table):
        weakref.finalize(owner, _parsed.pop, key, None)
    return encoding


def _entries(x: Matrix) -> NDArray[np.float32]:
    return x[x != 0] if isinstance(x, np.ndarray) else x.data
