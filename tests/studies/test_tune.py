import json
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import hypercli
from hypercli.errors import InputError
from hypercli.models import MODELS
from hypercli.shipped import shipped_spaces
from hypercli.studies import tune as tuning
from hypercli.studies.spaces import read_space
from hypercli.training.presets import resolve_config
from tests.support import python, write

pytestmark = pytest.mark.usefixtures("workers_in_this_process")
TUNE = "tune mlp --data synthetic --epochs 12 --set feature_dim=4 --space space.yaml --json"


@pytest.fixture(autouse=True)
def _space():
    write("space.yaml", "lr: {low: 1.0e-5, high: 0.1, log: true}\nhidden: [4, 16]\n")


def test_writes_the_best_complete_trial_and_prunes_weak_ones(hyper):
    search = hyper(f"{TUNE} --trials 17 --out best.yaml").json
    complete, pruned = (
        [t for t in search["trials"] if t["state"] == state] for state in ("complete", "pruned")
    )
    assert len(complete) + len(pruned) == 17
    assert {len(trial["scores"]) for trial in pruned} == {1}
    assert search["runs_trained"] == 3 * len(complete) + len(pruned) < 40
    assert search["best"] == max(complete, key=lambda trial: sum(trial["scores"]))
    assert search["best"]["settings"]["lr"] > 0.003

    # The preset repeats the trial, whose score is the best mean of five validations.
    report = hyper("train mlp --data synthetic --preset best.yaml --seed 1000 --runs 3 --out run --json").json
    assert search["best"]["settings"].items() <= report["config"].items()
    curves = [pd.read_csv(f"run/seed-{seed}/curve.csv")["val_accuracy"] for seed in search["seeds"]]
    assert search["val_accuracy"] == pytest.approx(
        np.mean([curve.rolling(5).mean().max() for curve in curves])
    )


def test_a_longer_search_goes_on_from_a_shorter_one(hyper):
    short = hyper(f"{TUNE} --trials 9 --out a.yaml").json
    resumed, unbroken = (hyper(f"{TUNE} --trials 17 --out {name}.yaml").json for name in "ab")
    assert resumed["trials"] == unbroken["trials"]
    assert short["runs_trained"] + resumed["runs_trained"] == unbroken["runs_trained"]


def test_an_interrupted_search_resumes_to_the_same_result(hyper):
    line = f"{TUNE} --trials 12 --jobs 2 --out a.yaml"
    process = python("-m", "hypercli", *line.split(), "--set", "precision=float32")
    while len(list(Path().glob("a.yaml.trials/[!.]*.json"))) < 4 and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert (process.returncode, "the same command goes on" in err, "Traceback" in err) == (
        130,
        True,
        False,
    ), err
    resumed, unbroken = (
        hyper(line.replace("a.yaml", name), "--set", "precision=float32").json
        for name in ("a.yaml", "b.yaml")
    )
    assert resumed["trials"] == unbroken["trials"]
    assert resumed["runs_trained"] <= unbroken["runs_trained"] - 4


def test_the_time_budget_ends_the_search_with_a_result(hyper):
    search = hyper(f"{TUNE} --minutes 1e-9 --out a.yaml").json
    assert (search["runs_trained"], search["best"]["number"]) == (3, 0)


def test_the_time_budget_holds_when_every_point_is_stored(hyper):
    write("space.yaml", "layers: {low: 1, high: 2}")
    hyper(f"{TUNE} --trials 9 --out a.yaml")
    assert len(hyper(f"{TUNE} --minutes 1e-9 --out a.yaml").json["trials"]) == 1


def test_a_small_grid_is_tried_whole_and_failures_do_not_stop_it(hyper):
    write("space.yaml", "lr: [0.01, 1.0e+30]\nhidden: [4, 8, 64]\nlayers: [2]")
    search = hyper(f"{TUNE} --out a.yaml").json
    states = {(t["settings"]["lr"], t["settings"]["hidden"]): t["state"] for t in search["trials"]}
    assert len(states) == len(search["trials"]) == 6
    assert {point for point, state in states.items() if state == "failed"} == {
        (1e30, 4),
        (1e30, 8),
        (1e30, 64),
    }


def test_the_labels_of_a_users_test_nodes_have_no_say(hyper, shop):
    table, searches = pd.read_csv("products.csv"), []
    table["split"] = np.where(np.arange(len(table)) % 4, "", "test")
    for name in "ab":
        table.to_csv("products.csv", index=False)
        searches.append(
            hyper(
                f"tune healhgnn --data {shop} --epochs 10 --space space.yaml --trials 3 --json",
                "--out",
                f"{name}.yaml",
            ).json
        )
        table.loc[(table["split"] == "test") & table["category"].notna(), "category"] = "Pets"
    assert searches[0]["trials"] == searches[1]["trials"]
    scores = [json.loads(file.read_text())["score"] for file in Path("a.yaml.trials").glob("*.json")]
    assert scores and not any("test" in key for score in scores for key in score)


def test_an_edited_preset_is_not_replaced(hyper):
    hyper(f"{TUNE} --trials 1 --out a.yaml")
    assert "another model" in hyper(f"{TUNE} --out a.yaml".replace("mlp", "hgnn"), status=2).err
    write("a.yaml", "lr: 0.5  # mine\n")
    assert "is not as `hyper tune` wrote it" in hyper(f"{TUNE} --trials 2 --out a.yaml", status=2).err
    assert yaml.safe_load(Path("a.yaml").read_text()) == {"lr": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hiden: [8]", "Did you mean 'hidden'"),
        ("noise: [0.1, 1]", "part of the protocol"),
        ("lr: 0.1", "needs a list"),
        ("lr: {low: 0.1, high: 0.01}", "low at most high"),
        ("dropout: {low: 0, high: 0.5, log: true}", "above 0"),
        ("dropout: [0.5, 2]", "dropout cannot be 2"),
        ("", "nothing to search"),
    ],
)
def test_a_bad_space_names_its_fault(text, message):
    with pytest.raises(InputError, match=f"bad.yaml.*{message}"):
        hypercli.tune("bhygnn", "synthetic", "a.yaml", space=write("bad.yaml", text))


def test_shipped_spaces_are_valid_and_the_papers_grid_is_searched_whole():
    graph = hypercli.load("synthetic")
    for model in MODELS:
        sizes = {
            name: read_space(name, resolve_config(model, graph), ()).size for name in shipped_spaces(model)
        }
        assert sizes["paper"] == 4 * 3 * 4 <= tuning.LARGEST_DEFAULT_GRID < sizes["default"]
