"""Column options, as given now or as a saved run remembers them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from hypercli.errors import InputError, quoted, suggestion
from hypercli.io.cells import column_named
from hypercli.io.readers.labels import LabelRules
from hypercli.io.source import Source

Role = Literal["id", "label", "member", "weight", "time"]
Key = tuple[str, ...]  # the columns that together name a group


@dataclass(frozen=True)
class ColumnOptions:
    """A column named now must exist. A remembered one applies only where it does."""

    given: Source
    remembered: Source | None
    is_copy: bool = False
    target: str | None = None  # the kind that the data must have, as a saved run's task decides
    is_large: bool = False  # so that it is read in pieces, with no Python object for each id

    def for_a_copy(self) -> "ColumnOptions":
        """An augmented copy has the default column names, whatever its source had."""
        return replace(self, remembered=self.remembered and Source(self.remembered.data), is_copy=True)

    @property
    def sources(self) -> list[Source]:
        return [source for source in (self.given, self.remembered) if source]

    @property
    def legacy(self) -> bool:
        return any(source.legacy for source in self.sources)

    @property
    def is_literal(self) -> bool:
        """Whether cells are taken as they stand, with no lists, masks or other spellings looked for."""
        return self.legacy or self.is_copy

    @property
    def label_rules(self) -> LabelRules:
        is_settled = self.is_copy and self.given.nodes is None
        return LabelRules(
            unknown=tuple(label for source in self.sources for label in source.unknown_labels),
            exact=is_settled or any(source.exact_labels for source in self.sources),
            asks=not self.legacy,
            decimal=next((source.label_decimal for source in self.sources if source.label_decimal), None),
            kind=self.target or ("class" if is_settled or self.legacy else None),
        )

    @property
    def groups(self) -> tuple[str, ...]:
        return next((source.group_columns for source in self.sources if source.group_columns), ())

    def names(self, *roles: Role) -> list[str]:
        return [
            name for source in self.sources for role in roles if (name := getattr(source, f"{role}_column"))
        ]

    def find(self, role: Role, table: pd.DataFrame) -> str | None:
        """The column in this role, if this table has it."""
        return next((column_named(name, table.columns) for name in self.names(role)), None)

    def column(self, role: Role, table: pd.DataFrame) -> str | None:
        if name := getattr(self.given, f"{role}_column"):
            require_column(name, [table], f"--{role}-column")
        return self.find(role, table)

    def keys(self, table: pd.DataFrame) -> list[Key]:
        """The group columns that this table has."""
        return [key for name in self.groups if (key := key_named(name, table))]

    def ignored(self, table: pd.DataFrame) -> set[str]:
        for name in self.given.ignore_columns:
            require_column(name, [table], "--ignore-column")
        names = (name for source in self.sources for name in source.ignore_columns)
        return set(filter(None, (column_named(name, table.columns) for name in names)))

    def kinds(self, table: pd.DataFrame) -> dict[str, str]:
        """What --column says of this table's columns."""
        pairs = (pair for source in reversed(self.sources) for pair in dict(source.column_kinds).items())
        return {column: kind for name, kind in pairs if (column := column_named(name, table.columns))}

    def require_groups(self, tables: Sequence[pd.DataFrame]) -> None:
        """A run's relations are all there, or all described anew."""
        lacking = [name for name in self.groups if not any(key_named(name, table) for table in tables)]
        if lacking and self.given.group_columns:
            for part in lacking[0].split("+"):
                require_column(part, tables, "--group-column")
            raise InputError(f"The columns of --group-column {lacking[0]} are in different files. Join them.")
        if 0 < len(lacking) < len(self.groups):
            raise InputError(
                f"{_files(tables)} has no column {quoted(lacking)}, whose groups the run relies on. "
                "Add it, or name all the relations in the run's order with --group-column."
            )


def key_named(name: str, table: pd.DataFrame) -> Key | None:
    """`a+b` is two columns, unless one column has that very name."""
    for parts in ([name], name.split("+")):
        key = tuple(filter(None, (column_named(part, table.columns) for part in parts)))
        if len(key) == len(parts):
            return key
    return None


def require_column(name: str, tables: Sequence[pd.DataFrame], option: str) -> None:
    columns = [column for table in tables for column in table.columns]
    if column_named(name, columns) is None:
        raise InputError(f"{_files(tables)} has no column {name!r} for {option}. {suggestion(name, columns)}")


def _files(tables: Iterable[pd.DataFrame]) -> str:
    return " with ".join(dict.fromkeys(table.attrs["file"] for table in tables))
