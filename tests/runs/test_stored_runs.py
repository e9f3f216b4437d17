"""What earlier releases stored must go on opening, and giving the scores that it records.

Those releases wrote the files in `format-1`, `format-2` and `release-0.4`.
Never write them anew: a new format gets a folder of its own.
These tests use only the command line and the public API, and compare only the keys that were recorded.
"""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import hypercli
from tests.support import ROOT

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")  # on teams that were labelled whole, which it did not allow for
RELEASE_0_4 = FORMAT_1.with_name("release-0.4")
FORMAT_3 = FORMAT_1.with_name("format-3")  # with a limit of 0 memberships, so that its data counted as large
SHOP = "--data orders.csv --nodes products.csv"
INTERRUPTED_AT = 11  # between the validations of epochs 9 and 12


def read_json(path):
    return json.loads(Path(path).read_text())


def read_curve(run):
    with Path(run, "seed-0", "curve.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def assert_as_recorded(rows, recorded, tolerance=1e-5, ignoring=()):
    for row, wanted in zip(rows, recorded, strict=True):
        keys = wanted.keys() - set(ignoring)
        assert {key: row[key] for key in keys} == pytest.approx(
            {key: wanted[key] for key in keys}, abs=tolerance
        )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("bhygnn", ""),
        ("healhgnn", SHOP),
        ("tuned", ""),  # every addition, on generated features
        ("additions", SHOP),  # every addition, on sparse and dense columns
        ("baseline", SHOP),  # two seeds
        ("interrupted/run", ""),
        ("interrupted-label-input/run", ""),
    ],
)
def test_a_run_scores_as_recorded_and_predicts(hyper, shop, name, data):
    recorded = read_json(FORMAT_1 / name / "metrics.json")
    assert_as_recorded(hyper(f"eval --json {data}", FORMAT_1 / name).json["runs"], recorded["runs"])
    hyper(f"predict --out labels.csv {data}", FORMAT_1 / name)


def test_a_run_on_whole_hypergraphs_scores_as_recorded(hyper):
    recorded = read_json(FORMAT_1 / "wholes" / "metrics.json")
    scored = hyper("eval --json", FORMAT_1 / "wholes").json
    assert scored["metric"] == recorded["metric"]
    assert_as_recorded(scored["runs"], recorded["runs"])


def resume(name):
    """Finish a copy of the run, and check that it went on from its checkpoint. Returns its scores."""
    shutil.copytree(FORMAT_1 / name, ".", dirs_exist_ok=True)
    before, validated = [row for row in read_curve("run") if row["epoch"] < INTERRUPTED_AT], []
    hypercli.train(
        "bhygnn",
        read_json("run/metrics.json")["dataset"],
        preset="run/config.yaml",
        out="run",
        resume=True,
        device="cpu",
        backend="torch",
        progress=lambda *call: validated.append(call[-1].epoch),
    )
    assert validated == [12, 15, 18, 21, 24]
    assert_as_recorded(read_curve("run")[: -len(validated)], before, tolerance=0)
    assert not Path("run.resume").exists()
    return read_json("run/metrics.json")["runs"]


def test_a_checkpoint_resumes_to_the_recorded_result():
    runs, recorded = resume("interrupted"), read_json(FORMAT_1 / "interrupted" / "resumed.json")
    assert_as_recorded(read_curve("run"), recorded["curve"], tolerance=1e-3)
    assert_as_recorded(runs, recorded["runs"], tolerance=1e-2, ignoring=["seconds"])


def test_a_checkpoint_with_label_input_goes_on_from_its_epoch():
    (run,) = resume("interrupted-label-input")
    assert (run["epochs"], run["interrupted"]) == (24, False)


def test_a_run_resumes_with_the_defaults_of_its_release(hyper):
    shutil.copytree(FORMAT_1 / "interrupted-label-input", ".", dirs_exist_ok=True)
    recorded = read_json("run/metrics.json")
    line = f"train bhygnn --data {recorded['dataset']} --backend torch --out run --resume --json"
    assert "another 'lr'" in hyper(f"{line} --set lr=0.5", status=2).err
    report = hyper(line).json
    assert not report["interrupted"] and report["config"].items() >= recorded["config"].items()


@pytest.mark.parametrize("name", ["auto", "bhygnn"])
def test_a_run_in_format_2_predicts_as_recorded_and_says_what_to_expect(hyper, name):
    shutil.copytree(FORMAT_2, ".", dirs_exist_ok=True)
    assert_as_recorded(hyper(f"eval {name} --json").json["runs"], read_json(f"{name}/metrics.json")["runs"])
    assert hyper(f"predict {name} --out now.csv --json").json["expected_accuracy"]["nodes"] == 100
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(f"{name}.csv"), atol=1e-4)


@pytest.mark.parametrize("name", ["number", "labels", "disguise"])
def test_a_run_of_release_0_4_scores_and_predicts_as_recorded(hyper, name):
    shutil.copytree(RELEASE_0_4, ".", dirs_exist_ok=True)
    recorded, scored = read_json(f"{name}/metrics.json"), hyper(f"eval {name} --json").json
    assert_as_recorded(
        [*scored["runs"], scored["predictor"]], [*recorded["runs"], recorded["predictor"]], 1e-4
    )
    hyper(f"predict {name} --out now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(f"{name}.csv"), atol=1e-4)


def test_a_checkpoint_in_format_2_resumes_with_its_own_split_and_preset(hyper):
    shutil.copytree(FORMAT_2, ".", dirs_exist_ok=True)
    hyper("train hgnn --data groups.csv --nodes nodes.csv --epochs 20 --out interrupted --resume")
    hyper("predict interrupted --out now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("resumed.csv"), atol=1e-3)


def test_a_studys_scores_are_reused(hyper):
    shutil.copytree(FORMAT_1 / "study", ".", dirs_exist_ok=True)
    records = [read_json(file) for file in Path("results/scores").iterdir()]
    stored = {(record["config"]["model"], record["score"]["seed"]): record["score"] for record in records}
    result = hyper("reproduce study.yaml --json").json
    assert result["runs_trained"] == 0
    found = {(cell["model"], run["seed"]): run for cell in result["cells"] for run in cell["runs"]}
    assert_as_recorded([found[key] for key in stored], stored.values())


@pytest.mark.parametrize("name", ["folder", "hif.json"])
def test_an_augmented_copy_keeps_its_members_and_its_sources_protocol(hyper, name):
    copy = FORMAT_1 / "augmented" / name
    recorded = {"nodes": 40, "hyperedges": 16, "incidences": 128, "node_homophily": 0.444676}
    assert_as_recorded(hyper("homophily --json", copy).json["datasets"], [recorded])
    trained = hyper("train hgnn --noise 0.6 --epochs 2 --set hidden=8 --json --data", copy).json
    assert_as_recorded([trained["protocol"]], [{"split": "50/25/25", "noise": 0.6, "stratified": False}])


@pytest.mark.parametrize("name", ["linear", "bhygnn"])
def test_a_run_in_format_3_predicts_as_recorded(hyper, name, monkeypatch):
    monkeypatch.setattr("hypercli.data.size.LARGE_MEMBERSHIPS", 0)  # as when it was written
    shutil.copytree(FORMAT_3, ".", dirs_exist_ok=True)
    recorded = read_json(f"{name}/metrics.json")
    assert recorded["format_version"] == 3
    assert_as_recorded(hyper(f"eval {name} --json --backend torch").json["runs"], recorded["runs"])
    hyper(f"predict {name} --out now.csv --backend torch")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(f"{name}.csv"), atol=1e-4)


def test_a_checkpoint_of_sampled_training_resumes_without_later_settings(hyper, monkeypatch):
    monkeypatch.setattr("hypercli.data.size.LARGE_MEMBERSHIPS", 0)
    shutil.copytree(FORMAT_3, ".", dirs_exist_ok=True)
    settings = "--epochs 10 --set hidden=8 --set precision=float32 --backend torch"
    hyper(f"train bhygnn --data groups.csv --nodes nodes.csv {settings} --out interrupted --resume")
    hyper("predict interrupted --out now.csv --backend torch")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("bhygnn.csv"), atol=1e-3)
