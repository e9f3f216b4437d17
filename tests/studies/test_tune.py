import json
import signal
import time
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import hypercli
from hypercli.data.splits import Part
from hypercli.errors import InputError
from hypercli.runs.presets import resolve_config
from hypercli.shipped import shipped_spaces
from hypercli.studies import measures
from hypercli.studies import tune as tuning
from hypercli.studies.hardware import Hardware
from hypercli.studies.spaces import read_space
from hypercli.studies.store import PackedDataset, Request, ScoreStore
from hypercli.studies.workers import open_workers
from tests.conftest import Inline
from tests.support import NETWORKS, python, write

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
    assert search["runs_trained"] == 3 * len(complete) + len(pruned) + 2 * 3 < 46
    assert search["best"] == max(complete, key=lambda trial: sum(trial["scores"]))
    assert search["best"]["settings"]["lr"] > 0.003


def test_the_preset_fixes_only_what_the_search_changed_of_the_protocol(hyper):
    hyper(f"{TUNE} --trials 1 --splits 1 --out best.yaml")
    config = resolve_config("mlp", hypercli.load("csbm:nodes=100"), "best.yaml")
    assert (config.split, config.feature_dim) == ("50/25/25", 4)


def test_the_scores_are_those_that_train_gives_for_both_presets(hyper, shop):
    data = f"mlp --data {shop} --epochs 12 --set validate_every=1"
    write("space.yaml", "lr: [0.002, 0.003]")
    line = f"tune {data} --space space.yaml --out best.yaml"
    search = hyper(f"{line} --json").json
    start = hyper(f"train {data} --seed 1000 --runs 3 --json").json
    best = hyper(f"train {data} --preset best.yaml --seed 1000 --runs 3 --out run --json").json
    assert search["best"]["settings"].items() <= best["config"].items()
    # A trial's score is the best mean of five validations.
    curves = [pd.read_csv(f"run/seed-{seed}/curve.csv")["val_accuracy"] for seed in search["seeds"]]
    assert search["val_accuracy"] == pytest.approx(
        np.mean([curve.rolling(5).mean().max() for curve in curves])
    )

    held_out, texts = search["held_out"], (hyper(line).out, Path("best.yaml").read_text())
    assert (held_out["count"], held_out["in_every_seed"]) == (best["runs"][0]["test_nodes"], True)
    assert start["test_accuracy"] != best["test_accuracy"]
    for name, report in (("start", start), ("best", best)):
        assert held_out[name]["score"] == pytest.approx(report["test_accuracy"])
        printed = "{mean:.2f} ± {std:.2f} for the ".format(**report["test_accuracy"]) + name
        assert all(printed in " ".join(text.split()) for text in texts)


def test_on_a_benchmark_no_trial_uses_the_nodes_that_score_the_presets(hyper, monkeypatch):
    runs, measure = [], measures.measure

    def watch(run, names):
        runs.append((names, run.split))
        return measure(run, names)

    monkeypatch.setattr("hypercli.studies.jobs.measure", watch)
    held_out = hyper(f"{TUNE} --trials 2 --out a.yaml").json["held_out"]
    hyper("train mlp --data synthetic --preset a.yaml --out run")
    kept = np.load("run/seed-0/split.npy") == Part.TEST
    assert {names for names, _ in runs} == {("validation",), ("test",)}
    for _, parts in runs:
        assert np.array_equal(parts == Part.TEST, kept)
        assert np.bincount(parts).tolist() == [0, 400, 400, 1200]
    assert (held_out["count"], held_out["in_every_seed"]) == (1200, False)


def test_stored_runs_that_kept_no_nodes_are_not_taken_for_trials(hyper):
    write("space.yaml", "hidden: [4]")
    graph = hypercli.load("synthetic")
    config = resolve_config("mlp", graph, None, {"epochs": 12, "feature_dim": 4, "hidden": 4})
    with open_workers(Hardware()) as workers:
        request = Request(PackedDataset(graph), config, ("validation",), [1000])
        ScoreStore(Path("a.yaml.trials"), workers, None).results([request], "")
    beside, fresh = (hyper(f"{TUNE} --splits 1 --out {name}.yaml").json for name in "ab")
    assert (beside["trials"], beside["runs_trained"]) == (fresh["trials"], fresh["runs_trained"])


def test_whole_hypergraphs_are_scored_on_their_official_test_part(hyper):
    data = "mlp --data clumps:copies=40 --epochs 2"
    held_out = hyper(f"tune {data} --space space.yaml --trials 1 --splits 1 --out a.yaml --json").json[
        "held_out"
    ]
    report = hyper(f"train {data} --seed 1000 --json").json
    assert (held_out["metric"], held_out["count"]) == ("mean absolute error", 8)
    assert held_out["start"]["score"]["mean"] == pytest.approx(report["test_score"]["mean"])


def test_a_starting_preset_that_diverges_does_not_lose_the_search(hyper):
    result = hyper(f"{TUNE} --trials 1 --splits 1 --out a.yaml --preset", write("wild.yaml", "lr: 1.0e+30"))
    start, best = (result.json["held_out"][name] for name in ("start", "best"))
    assert (start["score"], best["error"]) == (None, None)
    assert "diverged" in start["error"] and "starting preset has no test score" in result.err


def test_runs_that_the_deadline_cut_off_are_stopped_before_the_scoring(hyper, monkeypatch):
    class Stuck(Inline):
        """Only the first trial ever ends."""

        is_busy = False

        def submit(self, task):
            if task.measures == ("test",):
                assert not self.is_busy
            elif task.settings["hidden"] != 4:
                self.is_busy = True
                return Future()
            return super().submit(task)

    def time_out(futures, timeout):
        yield from (future for future in futures if future.done())
        if timeout:
            raise TimeoutError

    monkeypatch.setattr("hypercli.studies.workers.LocalWorkers", Stuck)
    monkeypatch.setattr("hypercli.studies.store.as_completed", time_out)
    monkeypatch.setattr("hypercli.studies.spaces.Space.grid", lambda _: [{"hidden": 4}, {"hidden": 8}])
    write("space.yaml", "hidden: [4, 8]")
    search = hyper(f"{TUNE} --minutes 1000 --splits 1 --out a.yaml").json
    assert [trial["state"] for trial in search["trials"]] == ["complete", "unfinished"]
    assert search["held_out"]["best"]["score"]


def test_a_longer_search_goes_on_from_a_shorter_one(hyper):
    short = hyper(f"{TUNE} --trials 9 --out a.yaml").json
    resumed, unbroken = (hyper(f"{TUNE} --trials 17 --out {name}.yaml").json for name in "ab")
    assert resumed["trials"] == unbroken["trials"]
    scored_in_vain = 3 * (short["best"] != unbroken["best"])
    assert short["runs_trained"] + resumed["runs_trained"] == unbroken["runs_trained"] + scored_in_vain


@pytest.mark.slow
def test_an_interrupted_search_resumes_to_the_same_result(hyper):
    line = f"{TUNE} --trials 12 --jobs 2 --out a.yaml"
    process = python("-m", "hypercli", *line.split(), "--set", "precision=float32")
    while len(list(Path().glob("a.yaml.trials/[!.]*.json"))) < 7 and process.poll() is None:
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
    assert resumed["runs_trained"] <= unbroken["runs_trained"] - 7


def test_the_time_budget_ends_the_search_with_a_result(hyper):
    search = hyper(f"{TUNE} --minutes 1e-9 --out a.yaml").json
    assert (len(search["trials"]), search["best"]["number"]) == (1, 0)
    assert search["held_out"]["best"]["score"]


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


@pytest.mark.slow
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
    assert searches[0]["held_out"] != searches[1]["held_out"]
    scores = [json.loads(file.read_text())["score"] for file in Path("a.yaml.trials").glob("*.json")]
    trials = [score for score in scores if "validation" in score]
    assert trials and not any("test" in key for score in trials for key in score)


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
    for model in NETWORKS:
        sizes = {
            name: read_space(name, resolve_config(model, graph), ()).size for name in shipped_spaces(model)
        }
        assert sizes["paper"] == 4 * 3 * 4 <= tuning.LARGEST_DEFAULT_GRID < sizes["default"]
