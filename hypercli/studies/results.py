"""The outcome of a study, and its tables."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, computed_field
from tabulate import tabulate

from hypercli.data.scores import Spread
from hypercli.datasets.published import PUBLISHED_RUNS, SPELLING, Published
from hypercli.io.export import write_tables
from hypercli.io.files import whole_file

Table = tuple[list[str], list[list[str]]]  # the header and the rows


class Cell(BaseModel):
    row: str
    column: str
    model: str
    dataset: str
    config: dict[str, Any] | None = None
    runs: list[dict[str, Any]] = []
    published: Published | None = None
    error: str | None = None
    exit_status: int = 0

    def spread(self, key: str) -> Spread | None:
        """None for a cell in which a run failed: the others alone would flatter it."""
        values = [run[key] for run in self.runs if key in run]
        return Spread.of(values) if values and not self.error else None

    @computed_field
    def test_accuracy(self) -> Spread | None:
        return self.spread("test_accuracy")

    @computed_field
    def difference(self) -> float | None:
        ours = self.spread("test_accuracy")
        return ours.mean - self.published.mean if ours and self.published else None

    @computed_field
    def standard_error(self) -> float | None:
        """Of the difference. Where the paper gives no deviation, ours stands in for it."""
        ours = self.spread("test_accuracy")
        if not (ours and self.published) or ours.std is None:
            return None
        theirs = ours.std if self.published.std is None else self.published.std
        return math.sqrt(ours.std**2 / len(self.runs) + theirs**2 / PUBLISHED_RUNS)


class Reproduction(BaseModel):
    study: str
    title: str
    seeds: list[int]
    changes: dict[str, Any]  # to the study's settings
    show: dict[str, str]
    cells: list[Cell]
    quoted: dict[str, dict[str, Published]]  # by the paper's row, then by column
    ceilings: dict[str, float]  # by column: the most that noisy features alone can give
    files: list[str] = []
    runs_trained: int  # by this call; the others were stored

    @property
    def caption(self) -> str:
        changes = ", ".join(f"{key}={value}" for key, value in self.changes.items())
        seeds = (
            f"Seeds {self.seeds[0]} to {self.seeds[-1]}" if len(self.seeds) > 1 else f"Seed {self.seeds[0]}"
        )
        return f"{self.title}. {seeds}" + (f"; changed from the study: {changes}." if changes else ".")

    def comparison(self) -> Table:
        """A line per cell. A column that would be empty is left out."""
        header = ["data", "model", "accuracy", "published", "difference", *self.show.values()]
        lines = []
        for cell in self.cells:
            values = cell.model_dump(include={"difference", "standard_error"})
            difference = "" if values["difference"] is None else f"{values['difference']:+.2f}"
            difference += "" if values["standard_error"] is None else f" ± {values['standard_error']:.2f}"
            more = [_text(cell.spread(key), 1 if key.endswith("_ms") else 3) for key in self.show]
            lines.append([cell.column, cell.row, _accuracy(cell), _text(cell.published), difference, *more])
        used = [index for index in range(len(header)) if any(line[index] for line in lines)]
        return [header[index] for index in used], [[line[index] for index in used] for line in lines]

    def as_in_the_paper(self) -> Table:
        columns = list(dict.fromkeys(cell.column for cell in self.cells))
        rows: dict[str, dict[str, str]] = {}
        for cell in self.cells:
            rows.setdefault(cell.row, {})[cell.column] = _accuracy(cell)
        for name, scores in self.quoted.items():
            rows[f"{SPELLING.get(name, name)} (quoted)"] = {
                column: _text(score) for column, score in scores.items()
            }
        if self.ceilings:
            rows["ceiling of the features alone"] = {
                name: f"{value:.2f}" for name, value in self.ceilings.items()
            }
        return ["", *columns], [
            [name, *(row.get(column, "") for column in columns)] for name, row in rows.items()
        ]

    def frame(self) -> pd.DataFrame:
        records = []
        for cell in self.cells:
            record = cell.model_dump(include={"row", "column", "model", "dataset"}) | {"runs": len(cell.runs)}
            spreads = {key: cell.spread(key) for key in ("test_accuracy", *self.show)}
            for key, spread in (spreads | {"published": cell.published}).items():
                record |= {key: spread and spread.mean, f"{key}_std": spread and spread.std}
            records.append(record | cell.model_dump(include={"difference", "standard_error", "error"}))
        changes = " ".join(f"{key}={value}" for key, value in self.changes.items())
        return pd.DataFrame(records).assign(changes=changes)

    def table_files(self, folder: Path) -> list[Path]:
        return [folder / f"{self.study}.{suffix}" for suffix in ("csv", "md", "tex")]

    def write(self, folder: Path) -> None:
        csv, markdown, latex = self.table_files(folder)
        write_tables({csv: self.frame()})
        tables = self.as_in_the_paper(), self.comparison()
        texts = {
            markdown: [_markdown_text(self.caption), *map(_markdown, tables)],
            latex: [f"% {' '.join(self.caption.split())}", *map(_latex, tables)],
        }
        for path, parts in texts.items():
            with whole_file(path) as draft:
                draft.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
        self.files += map(str, (csv, markdown, latex))


def _accuracy(cell: Cell) -> str:
    return "failed" if cell.error else _text(cell.spread("test_accuracy"))


def _text(spread: Spread | None, digits: int = 2) -> str:
    return spread.text(digits) if spread else ""


def _markdown_text(text: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\`*_[]<>|&" else letter for letter in " ".join(text.split()))


def _markdown(table: Table) -> str:
    header, *rows = ([_markdown_text(text) for text in line] for line in (table[0], *table[1]))
    return tabulate(rows, header, "github", disable_numparse=True)


def _latex(table: Table) -> str:
    header, rows = table
    alignment = ["left" if title in ("", "data", "model") else "right" for title in header]
    text = tabulate(rows, header, "latex_booktabs", disable_numparse=True, colalign=alignment)
    return text.replace("±", r"$\pm$")
