import pytest

from hypercli.analysis.plots import styled
from hypercli.studies.figures import FIGURES
from hypercli.studies.results import Cell
from hypercli.studies.study import Column, Row, Study


def drawn(measure, runs_by_dataset):
    columns = [Column(data=name, panel=name, x=2) for name in runs_by_dataset]
    study = Study(title="T", rows=[Row(name="a", model="hgnn")], columns=columns)
    cells = [
        Cell(row="a", column=name, model="hgnn", dataset=name, runs=runs)
        for name, runs in runs_by_dataset.items()
    ]
    with styled():
        figure = FIGURES[measure](study, cells)
        figure.draw_without_rendering()
    return figure.axes


def test_panels_of_scores_have_one_scale():
    good, chance = drawn("test", {"near": [{"test_accuracy": 100}], "far": [{"test_accuracy": 50}]})
    low, high = chance.get_ylim()
    assert good.get_ylim() == (low, high)
    assert low < 50 < 100 < high


def test_energies_are_means_by_layer_on_an_axis_of_plain_numbers():
    (ax,) = drawn("energy", {"cora": [{"energies": [0.5, 0.01]}, {"energies": [0.3, 0.03]}]})
    assert ax.lines[0].get_xydata().ravel() == pytest.approx([1, 0.4, 2, 0.02])
    assert [float(label.get_text()) for label in ax.get_yticklabels()] == pytest.approx(ax.get_yticks())
