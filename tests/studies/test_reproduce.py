import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hypercli
from hypercli.errors import InputError
from hypercli.features.noisy import features_alone_ceiling, noisy_features
from hypercli.shipped import study_names
from hypercli.studies.names import narrowed_name
from hypercli.studies.study import read_study
from tests.support import dataset, write

pytestmark = pytest.mark.usefixtures("workers_in_this_process")
SMALL = "--set epochs=4 --set hidden=8 --set heads=2"
TABLE_1 = f"reproduce bhygnn-table-1 --data synthetic --model bhygnn --preset paper {SMALL}"


def test_cells_are_what_train_gives_beside_the_published_numbers(hyper):
    result = hyper(f"{TABLE_1} --runs 3 --json").json
    assert [cell["column"] for cell in result["cells"]] == ["synthetic 0.6", "synthetic 1.0"]
    cell = result["cells"][0]
    trained = hyper(f"train bhygnn --data synthetic --noise 0.6 --runs 3 --json {SMALL}").json
    ours = [run["test_accuracy"] for run in trained["runs"]]
    assert [run["test_accuracy"] for run in cell["runs"]] == pytest.approx(ours, abs=0.2)
    spread = cell["test_accuracy"]
    welch = stats.ttest_ind_from_stats(spread["mean"], spread["std"], 3, 58.10, 1.44, 10, equal_var=False)
    assert cell["difference"] == pytest.approx(spread["mean"] - 58.10)
    assert cell["difference"] / cell["standard_error"] == pytest.approx(welch.statistic)

    row = pd.read_csv(f"results/{result['study']}.csv").iloc[0]
    assert (row["test_accuracy"], row["published"], row["runs"]) == pytest.approx((spread["mean"], 58.10, 3))
    markdown, latex = (Path(f"results/{result['study']}.{suffix}").read_text() for suffix in ("md", "tex"))
    assert f"{spread['mean']:.2f} ± {spread['std']:.2f}" in markdown
    assert "ED-HNN (quoted)" in markdown and "changed from the study: epochs=4" in markdown
    assert r"58.10 $\pm$ 1.44" in latex and r"\begin{tabular}{lrr}" in latex


def test_finished_runs_are_skipped_and_changed_or_damaged_ones_are_not(hyper):
    assert hyper(f"{TABLE_1} --runs 1 --json").json["runs_trained"] == 2
    assert hyper(f"{TABLE_1} --runs 2 --json").json["runs_trained"] == 2
    next(Path("results/scores").glob("*.json")).write_text("{")
    assert hyper(f"{TABLE_1} --runs 2 --json").json["runs_trained"] == 1
    assert hyper(f"{TABLE_1} --runs 2 --json --set lr=0.02").json["runs_trained"] == 4


def test_a_narrowed_study_replaces_only_its_own_tables_and_figures(hyper):
    write(
        "mine.yaml",
        "title: Mine\nruns: 1\nplots: [test]\nsettings: {epochs: 1, hidden: 8}\n"
        "columns: [{data: synthetic}]\nrows: [{name: a, model: mlp}, {name: b, model: hgnn}]",
    )
    first = hyper("reproduce mine.yaml --model mlp --json").json["files"]
    written = {file: Path(file).read_bytes() for file in first}
    second = hyper("reproduce mine.yaml --model hgnn --json").json["files"]
    assert len({*first, *second}) == 8
    assert all(Path(file).name.startswith("mine_mlp_") for file in first)
    assert {file: Path(file).read_bytes() for file in first} == written
    assert hyper("reproduce mine.yaml --model mlp --json").json["files"] == first


def test_every_option_that_narrows_a_study_changes_its_name(hyper):
    write(
        "mine.yaml",
        "title: Mine\nruns: 1\nsettings: {epochs: 1, hidden: 8}\ncolumns: [{data: synthetic}]\n"
        "rows: [{name: a, model: mlp, preset: paper}, {name: b, model: mlp, preset: default}]",
    )
    options = ["", "--preset paper", "--preset default", "--runs 2", "--seed 1", "--set lr=0.1", "--reduced"]
    names = [hyper(f"reproduce mine.yaml {option} --json").json["study"] for option in options]
    assert (names[0], len(set(names))) == ("mine", len(options))


def test_names_are_safe_short_and_distinct_and_ignore_the_order():
    choices = ["../a:b=1,c", "../a:b=1;c", "東" * 300, "x" * 300 + "1", "x" * 300 + "2"]
    names = {narrowed_name("s", [[choice]], {}) for choice in choices}
    assert len(names) == len(choices)
    assert all(re.fullmatch(r"s_[\w.-]{1,70}", name, re.ASCII) for name in names)
    assert narrowed_name("s", [["a", "b"]], {"x": 1, "y": 2}) == narrowed_name(
        "s", [["b", "a", "b"]], {"y": 2, "x": 1}
    )


def test_another_protocol_is_not_compared_with_the_paper(hyper):
    cells = hyper(f"{TABLE_1} --runs 1 --set feature_dim=4 --json").json["cells"]
    assert [(cell["published"], cell["difference"]) for cell in cells] == [(None, None)] * 2


def test_missing_data_and_a_diverged_cell_do_not_lose_the_others(hyper):
    write(
        "mine.yaml",
        "title: Mine\nruns: 2\nsettings: {epochs: 5, layers: 2}\ncolumns: [{data: synthetic}, {data: cora}]\n"
        "rows: [{name: '=a|b_', model: mlp}, {name: wild, model: mlp, settings: {lr: 1.0e+30}}]",
    )
    result = hyper("reproduce mine.yaml --json", status=4)
    assert [(cell["exit_status"], len(cell["runs"])) for cell in result.json["cells"]] == [
        (0, 2),
        (4, 0),
        (3, 0),
        (3, 0),
    ]
    assert "diverged" in result.err and "3 of 4 cells failed" in result.err
    assert pd.read_csv("results/mine.csv")["row"][0] == "'=a|b_"
    assert r"=a\|b\_" in Path("results/mine.md").read_text()


def test_a_study_takes_a_users_tables_and_never_replaces_a_file_of_theirs(hyper, shop):
    text = (
        "title: T\nruns: 1\nsettings: {epochs: 2, heads: 2}\n"
        "rows: [{name: 1, model: mlp}, {name: 2, model: bhygnn}]\n"
        "columns: [{data: orders.csv, nodes: products.csv, label_column: category}]"
    )
    assert "is an input" in hyper("reproduce --out .", write("orders.yaml", text), status=2).err
    write("results/mine.md", "my notes")
    assert "so it stays" in hyper("reproduce", write("mine.yaml", text), status=2).err
    for trained in (2, 0):
        assert hyper("reproduce orders.yaml --json").json["runs_trained"] == trained


def test_the_gate_auc_is_the_share_of_pairs_in_the_right_order(mirror):
    write(
        "mine.yaml",
        "title: Mine\nruns: 1\nmeasures: [gates]\nsettings: {epochs: 1, hidden: 8}\n"
        "columns: [{data: cora-het}]\nrows:\n- {name: none, model: bhygnn, settings: {gates: false}}\n"
        "- {name: evidence, model: bhygnn, settings: {gate_evidence: 5}}",
    )
    none, evidence = (cell.runs[0] for cell in hypercli.reproduce("mine.yaml").cells)
    graph = hypercli.load("cora-het")
    original, added = (
        graph.hypergraph.members.sum(0)[part.nonzero()[1]]
        for part in (graph.hypergraph.members > graph.origin.added, graph.origin.added)
    )
    in_order = stats.mannwhitneyu(original, added).statistic / len(original) / len(added)
    assert (evidence["degree_auc"], "gate_auc" in none) == (pytest.approx(in_order), False)
    assert evidence["gate_auc"] > in_order + 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("bhygnn-tabel-1", "Did you mean 'bhygnn-table-1'"),
        ("bhygnn-table-1 --data senat", "Did you mean 'senate'"),
        ("bhygnn-table-1 --set hiden=8", "Did you mean 'hidden'"),
        ("bhygnn-table-1 --runs 0", "runs cannot be 0"),
        ("bhygnn-table-1 --data synthetic --jobs 0", "at least 1"),
    ],
)
def test_bad_options(hyper, options, message):
    assert message in hyper(f"reproduce {options}", status=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows: [{name: a}]", "rows, item 1, model: Field required"),
        ("rows: [{name: a, model: mlp, settings: {lr: 1, lr: 2}}]", "line 3: 'lr' is set twice"),
        ("rows: [{name: a, model: mlp, settings: {seed: 3}}]", "Use --seed"),
        ("rows: [{name: a, model: mlp}]\npublished: BHyGNN Table 2", "no published table"),
    ],
)
def test_a_bad_study_file_names_the_place(text, message):
    with pytest.raises(InputError, match=f"bad.yaml.*{message}"):
        read_study(write("bad.yaml", f"title: T\ncolumns: [{{data: cora}}]\n{text}"))


def test_every_study_is_listed(hyper):
    assert [study["name"] for study in hyper("reproduce --json").json["studies"]] == study_names() != []


@pytest.mark.parametrize(("shares", "noise"), [((1, 1), 0.6), ((6, 3, 1), 1.0)])
def test_the_ceiling_is_what_the_best_rule_scores(shares, noise):
    graph = dataset([], np.repeat(range(len(shares)), np.multiply(shares, 40_000)))
    x = noisy_features(graph, noise, len(shares), seed=0)
    posterior = [
        np.log(share) + stats.norm.logpdf(x, mean, noise).sum(1)
        for share, mean in zip(shares, np.eye(len(shares)), strict=True)
    ]
    simulated = 100 * np.mean(np.argmax(posterior, 0) == graph.labels)
    assert features_alone_ceiling(graph, noise) == pytest.approx(simulated, abs=0.3)
