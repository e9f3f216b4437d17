"""The figures of a study."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hypercli.analysis.plots import draw_map, panels, save, short, styled
from hypercli.studies.results import Cell, Reproduction
from hypercli.studies.study import Study


def _scores(study: Study, cells: list[Cell]) -> Figure:
    """Lines where the columns have an x, and bars where not. Whiskers are deviations over the seeds."""
    key = "test_accuracy" if cells[0].spread("test_accuracy") else "test_score"
    columns, rows = {column.title: column for column in study.columns}, _distinct(cell.row for cell in cells)
    titles = _distinct(columns[cell.column].panel for cell in cells)
    figure, axes = panels(len(titles), across=4)
    for ax in axes[1:]:
        ax.sharey(axes[0])  # on a scale of its own, a panel at chance would seem to show differences
    marks: dict[str, Any] = {}
    for ax, title in zip(axes, titles, strict=True):
        names = _distinct(cell.column for cell in cells if columns[cell.column].panel == title)
        for number, row in enumerate(rows):
            drawn = [
                (cell, score)
                for cell in cells
                if cell.row == row and cell.column in names and (score := cell.spread(key))
            ]
            means, deviations = [score.mean for _, score in drawn], [score.std or 0 for _, score in drawn]
            if all(columns[name].x is not None for name in names):
                xs = np.array([columns[cell.column].x for cell, _ in drawn])
                marks[row] = ax.errorbar(
                    xs, means, deviations, marker="o", ms=3, capsize=2, color=f"C{number}"
                )
            else:
                places = [
                    names.index(cell.column) + 0.8 * (number + 0.5) / len(rows) - 0.4 for cell, _ in drawn
                ]
                marks[row] = ax.bar(places, means, 0.8 / len(rows), yerr=deviations, color=f"C{number}")
                ax.set_xticks(range(len(names)), [short(name, 14) for name in names])
        ax.set(title=title, xlabel=study.x_label, ylabel=key.replace("_", " "))
    figure.set_figwidth(figure.get_figwidth() + 2)
    figure.legend(list(marks.values()), [short(row) for row in marks], loc="outside right upper")
    return figure


def _energies(study: Study, cells: list[Cell]) -> Figure:
    """By layer, for the deepest network of each row and dataset."""
    cells = [cell for cell in cells if "energies" in cell.runs[0]]
    datasets = _distinct(cell.dataset for cell in cells)
    figure, axes = panels(len(datasets) or 1, across=4)
    for ax, dataset in zip(axes, datasets, strict=False):
        by_depth = sorted(
            (cell for cell in cells if cell.dataset == dataset),
            key=lambda cell: len(cell.runs[0]["energies"]),
        )
        for row, cell in {cell.row: cell for cell in by_depth}.items():
            means = np.mean([run["energies"] for run in cell.runs], axis=0)
            ax.plot(np.arange(len(means)) + 1, means, label=short(row))
        ax.set(title=short(dataset), xlabel="layer", ylabel="Dirichlet energy", ylim=(0, None))
        ax.legend()
    return figure


def _maps(study: Study, cells: list[Cell]) -> Figure:
    """Of each cell's first seed."""
    figure, axes = panels(len(cells), across=len(_distinct(cell.row for cell in cells)))
    for ax, cell in zip(axes, cells, strict=True):
        draw_map(ax, np.array(cell.runs[0]["map"]), np.array(cell.runs[0]["map_labels"]))
        ax.set_title(f"{short(cell.row)} on {short(cell.column)}")
    return figure


# By the measure that each one shows.
FIGURES: dict[str, Callable[[Study, list[Cell]], Figure]] = {
    "test": _scores,
    "energy": _energies,
    "embedding": _maps,
}


def figure_files(study: Study, result: Reproduction, folder: Path) -> dict[str, Path]:
    return {measure: folder / f"{result.study}-{measure}.png" for measure in study.plots}


def write_figures(study: Study, result: Reproduction, folder: Path) -> None:
    cells = [cell for cell in result.cells if cell.runs and not cell.error]
    for measure, path in figure_files(study, result, folder).items() if cells else ():
        with styled():
            save(FIGURES[measure](study, cells), path)
        result.files.append(str(path))


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
