"""Where data comes from, and how to take its columns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from hypercli.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

KINDS = ("class", "labels", "number")
Table: TypeAlias = "str | Path | pd.DataFrame"


@dataclass(frozen=True)
class Source:
    """`data` is a dataset's name, a file, a folder or a DataFrame, or a list with one of these per relation.
    `nodes` is a file or a DataFrame. As text, a name wins over a folder of the same name.

    The other fields are the command line's options, which docs/your-data.md describes.
    """

    data: Table | Sequence[Table]
    nodes: Table | None = None
    id_column: str | None = None
    label_column: str | None = None
    member_column: str | None = None
    group_column: str | Sequence[str] | None = None
    ignore_columns: Sequence[str] = ()
    _: KW_ONLY
    weight_column: str | None = None
    time_column: str | None = None
    column_kinds: Mapping[str, str] | Sequence[tuple[str, str]] = ()  # kept as pairs, which can be hashed
    unknown_labels: Sequence[str] = ()
    exact_labels: bool = False
    target: str | None = None  # class, labels or number; None tells it from the cells
    format: str | None = None
    table: str | None = None  # of a SQLite file in `data`
    nodes_table: str | None = None  # of a SQLite file in `nodes`
    label_decimal: Literal[".", ","] | None = None  # the mark to assume in a label such as 1.200
    legacy: bool = False  # read by the rules under which runs of format 1 were trained

    def __post_init__(self) -> None:
        if not (parts := tuple(map(_absolute, _several(self.data)))):
            raise InputError("The list of data is empty. Pass a name, a path or a DataFrame.")
        require_kind(self.target, "--target")
        groups = self.group_columns
        canonical = {
            "data": parts if len(parts) > 1 else parts[0],
            "nodes": _absolute(self.nodes),
            "group_column": groups if len(groups) > 1 else next(iter(groups), None),
            "ignore_columns": _several(self.ignore_columns),
            "column_kinds": tuple(dict(self.column_kinds).items()),
            "unknown_labels": tuple(map(str, _several(self.unknown_labels))),
        }
        for name, value in canonical.items():
            object.__setattr__(self, name, value)

    @classmethod
    def of(cls, data: Source | Table | Sequence[Table]) -> Source:
        return data if isinstance(data, Source) else cls(data)

    @property
    def parts(self) -> tuple[Any, ...]:
        """The files, folders or DataFrames in `data`."""
        return _several(self.data)

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_several(self.group_column or ())))

    @property
    def has_options(self) -> bool:
        return self.nodes is not None or replace(self, data="", legacy=False) != Source("")

    @property
    def is_in_memory(self) -> bool:
        return not (all(isinstance(part, str) for part in self.parts) and isinstance(self.nodes, str | None))


def require_kind(target: str | None, option: str) -> None:
    if target not in (None, *KINDS):
        raise InputError(f"{option} {target!r} is no kind of target. {suggestion(str(target), KINDS)}")


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)


def _absolute(table: Any) -> Any:
    return str(Path(table).absolute()) if isinstance(table, os.PathLike) else table
