"""Where data comes from, and how to take its columns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hypercli.data.registry import datasets


@dataclass(frozen=True)
class Source:
    """`data` is a dataset's name, a file or a folder. A name wins over a folder of the same name."""

    data: str
    nodes: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    member_column: str | None = None
    group_column: str | None = None
    ignore_columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: "Source | str | Path") -> "Source":
        if isinstance(data, Source):
            return data
        return cls(data if isinstance(data, str) else str(data.absolute()))

    @property
    def is_named(self) -> bool:
        name, _, parameters = self.data.partition(":")
        return self.data in datasets() or (
            bool(parameters) and name in datasets() and datasets()[name].generator
        )

    @property
    def has_options(self) -> bool:
        return self != Source(self.data)

    def absolute(self) -> Self:
        """The same source, from any working folder."""
        if self.is_named:
            return self
        return replace(
            self, data=str(Path(self.data).resolve()), nodes=self.nodes and str(Path(self.nodes).resolve())
        )

    def files(self) -> list[Path]:
        """The user's files that reading it may open."""
        from hypercli.data.readers.folders import data_files

        if self.is_named:
            return []
        path = Path(self.data)
        return (data_files(path) if path.is_dir() else [path]) + ([Path(self.nodes)] if self.nodes else [])
