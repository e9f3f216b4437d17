"""Whole commands on a real GPU, with the CPU as the yardstick."""

import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from hypercli.engine.checkpoints import Checkpoints
from hypercli.engine.replay import GraphReplay
from tests.support import python

pytestmark = pytest.mark.gpu


@pytest.fixture
def replays(monkeypatch):
    """Every step that was meant to be captured."""
    made, start = [], GraphReplay.__init__
    monkeypatch.setattr(
        GraphReplay, "__init__", lambda self, *rest: (made.append(self), start(self, *rest))[1]
    )
    return made


def assert_the_cpu_predicts_alike(hyper, run):
    tables = []
    for device in ("cuda", "cpu"):
        hyper(f"predict {run} --device {device} --out {device}.csv")
        tables.append(pd.read_csv(f"{device}.csv").select_dtypes("number"))
    assert tables[0].size
    np.testing.assert_allclose(*tables, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("model", ["bhygnn", "healhgnn"])
@pytest.mark.parametrize("target", ["category", "price"])
def test_a_table_trains_in_graphs_and_predicts_as_on_the_cpu(hyper, shop, replays, model, target):
    report = hyper(f"train {model} --data {shop.replace('category', target)} --out run --json").json
    assert (report["device"], report["backend"]) == ("cuda", "triton")
    assert [replay.captured for replay in replays] == [True, True]
    assert target == "price" or report["test_accuracy"]["mean"] > 60
    assert_the_cpu_predicts_alike(hyper, "run")


def test_the_blend_explains_itself(hyper, shop):
    report = hyper(f"train --data {shop} --set folds=2 --min-accuracy 60 --out run --json").json
    assert (report["device"], {member["folds"] for member in report["members"]}) == ("cuda", {2})
    assert_the_cpu_predicts_alike(hyper, "run")
    hyper("predict run --out labels.csv --why why.csv --doubts doubts.csv")
    hyper("report run --out report.html")
    assert len(pd.read_csv("why.csv"))


@pytest.mark.parametrize("model", ["bhygnn", "healhgnn"])
def test_large_data_trains_on_samples_and_predicts_in_pieces(hyper, shop, monkeypatch, model):
    monkeypatch.setattr("hypercli.data.size.LARGE_MEMBERSHIPS", 0)
    result = hyper(f"train {model} --data {shop} --epochs 20 --out run --json")
    assert (result.json["device"], "takes batches" in result.err) == ("cuda", True)
    assert_the_cpu_predicts_alike(hyper, "run")


def test_whole_hypergraphs_train(hyper):
    line = "train healhgnn --data clumps:copies=100 --epochs 3 --set hidden=16 --backend triton"
    report = hyper(f"{line} --out run --json").json
    assert report["device"] == "cuda"
    on_the_cpu = hyper("eval run --device cpu --json").json
    assert on_the_cpu["test_score"]["mean"] == pytest.approx(report["test_score"]["mean"], rel=0.02)


def test_an_interrupted_run_with_additions_ends_as_an_unbroken_one(hyper, monkeypatch, replays):
    train = (
        "train bhygnn --data synthetic --preset tuned --epochs 40 --runs 3 --set consistency=1 "
        "--set label_input=0.5 --set standardise=true --set gate_evidence=1 --set feature_dropout=0.2"
    )
    hyper(f"{train} --out whole")
    assert [replay.captured for replay in replays] == [True] * 6
    checks = iter(range(10**6))
    with monkeypatch.context() as patch:
        patch.setattr(
            Checkpoints, "is_due", lambda *_: next(checks) == 50 and signal.raise_signal(signal.SIGINT)
        )
        hyper(f"{train} --out broken", status=130)
    hyper(f"{train} --out broken --resume")
    for seed in ("seed-0", "seed-1", "seed-2"):
        assert Path("broken", seed, "curve.csv").read_text() == Path("whole", seed, "curve.csv").read_text()


def test_a_rank_averages_by_nccl():
    """NCCL admits one rank per card, so this shows that it starts and takes our tensors, and no more."""
    script = (
        "import torch; from hypercli.engine.ranks import Ranks; x = torch.arange(3.0, device='cuda');"
        "print(Ranks.joined(x.device).mean([x], x.sum())[0].tolist())"
    )
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "RANK": "0", "WORLD_SIZE": "1"}
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    out, err = python("-c", script, env=address | loopback).communicate()
    assert out, err
    assert json.loads(out.splitlines()[-1]) == torch.arange(3.0).tolist()
