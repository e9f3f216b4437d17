"""A user's own module under every command."""

import json
import signal
import sys
from pathlib import Path

import pytest

import hypercli
from hypercli import registry
from tests.support import python, write

MODULE = """
import pathlib, torch
from torch import nn
from torch_geometric.nn import HypergraphConv
from hypercli.nn import BHyGNNConv

pathlib.Path("imported").touch()

class Mine(nn.Module):
    def __init__(self, in_channels, out_channels, width=8, dropout: float = 0.1, bias=True, act=torch.relu):
        super().__init__()
        self.first = HypergraphConv(in_channels, width, bias=bias)
        self.second = HypergraphConv(width, out_channels)
        self.norm, self.drop, self.act = nn.BatchNorm1d(width), nn.Dropout(dropout), act
        self.frozen, self.unused = nn.Parameter(torch.ones(width), requires_grad=False), nn.Linear(1, 1)

    def forward(self, x, hyperedge_index):
        z = self.drop(self.act(self.norm(self.first(x, hyperedge_index))))
        return self.second(self.frozen * z, hyperedge_index)

class Gated(nn.Module):
    def __init__(self, in_channels, out_channels, penalty):
        super().__init__()
        self.input, self.output = nn.Linear(in_channels, 8), nn.Linear(8, out_channels)
        self.conv, self.penalty = BHyGNNConv(8, heads=2), penalty

    def forward(self, x, hyperedge_index):
        return self.output(self.conv(self.input(x), hyperedge_index)), self.penalty

class Broken(Mine):
    def forward(self, x, hyperedge_index):
        return x @ x

class Wide(Mine):
    def forward(self, x, hyperedge_index):
        return self.first(x, hyperedge_index)
"""
DATA = "--data csbm:nodes=200,hyperedges=100,size=6"
TRAIN = f"train mymodels:Mine {DATA} --epochs 30 --json"


@pytest.fixture(autouse=True)
def _module(monkeypatch):
    pytest.importorskip("torch_geometric")
    monkeypatch.setattr(sys, "path", [*sys.path])
    write("mymodels.py", MODULE)
    yield
    forget()


def forget():
    sys.modules.pop("mymodels", None)
    Path("imported").unlink(missing_ok=True)


def weights(run):
    return Path(run, "seed-0", "weights.safetensors").read_bytes()


def test_it_learns_and_its_run_works_with_every_command(hyper):
    report = hyper(f"{TRAIN} --set width=32 --set bias=false --min-accuracy 75 --out run").json
    assert [report["config"][key] for key in ("width", "dropout", "bias")] == [32, 0.1, False]
    saved = hypercli.NodeClassifier.load("run").run_.seeds[0].weights
    assert (saved["network.module.frozen"] == 1).all() and "network.module.first.bias" not in saved
    forget()
    assert hyper("eval run --json").json == report
    hyper("predict run --out labels.csv --embeddings vectors.csv")
    hyper("report run --out page.html")
    assert "mymodels:Mine on csbm" in Path("page.html").read_text()
    hyper("train mymodels:Mine --data clumps:copies=20 --epochs 1")


def test_searches_and_studies_take_it_and_notice_an_edit(hyper, workers_in_this_process):
    search = hyper(f"tune mymodels:Mine {DATA} --epochs 2 --trials 2 --splits 1 --out a.yaml --json").json
    assert set(search["best"]["settings"]) == {"lr", "weight_decay", "dropout"}
    hyper(f"{TRAIN} --preset a.yaml")
    line = "reproduce bhygnn-table-1 --data synthetic --model mymodels:Mine --runs 1 --set epochs=1 --json"
    assert [cell["model"] for cell in hyper(line).json["cells"]] == ["mymodels:Mine"] * 2
    assert hyper(line).json["runs_trained"] == 0
    write("mymodels.py", MODULE + "\n# changed")
    assert hyper(line).json["runs_trained"] == 2


def test_what_it_prints_stays_out_of_the_json(hyper):
    write("mymodels.py", MODULE + "print('chatter')")
    result = hyper(TRAIN)
    assert (result.json["model"], "chatter" in result.err) == ("mymodels:Mine", True)


@pytest.mark.slow
def test_what_it_prints_in_a_worker_stays_out_of_the_json():
    write("mymodels.py", MODULE + "print('chatter', flush=True)")
    line = f"tune mymodels:Mine {DATA} --epochs 1 --trials 1 --splits 1 --jobs 1 --out a.yaml --json"
    out, err = python("-m", "hypercli", *line.split()).communicate()
    assert ("best" in json.loads(out), err.count("chatter")) == (True, 2)


def test_its_dropout_repeats_and_resumes():
    def train(out, **options):
        settings = {"epochs": 8, "validate_every": 2, "dropout": 0.5}
        return hypercli.train("mymodels:Mine", "synthetic", settings=settings, out=out, **options)

    train("whole")
    with pytest.raises(KeyboardInterrupt):
        train("run", progress=lambda *_: signal.raise_signal(signal.SIGINT))
    train("run", resume=True)
    assert weights("run") == weights("whole")


def test_someone_elses_run_imports_nothing_until_the_user_names_the_model(hyper, monkeypatch, tmp_path):
    report = hyper(f"{TRAIN} --out run").json
    forget()
    monkeypatch.setenv("HYPER_CACHE", str(tmp_path / "another user"))
    for line in (
        "eval run",
        "predict run --out p.csv",
        "report run --out p.html",
        f"train mlp {DATA} --out run --resume",
    ):
        assert "add --model mymodels:Mine" in hyper(line, status=2).err
    assert not Path("imported").exists()
    assert hyper("eval run --model mymodels:Mine --json").json == report

    forget()
    monkeypatch.chdir(write("elsewhere/mymodels.py", MODULE).parent)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path != str(tmp_path)])
    assert "add --model" in hyper("eval ../run", status=2).err  # another file of the same name
    assert not Path("imported").exists()


def test_a_package_registers_a_model_by_entry_point(hyper, monkeypatch, tmp_path):
    write("theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write("theirs-1.dist-info/entry_points.txt", "[hypercli.models]\ngated = mymodels:Gated\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_registered", registry._registered.__wrapped__)
    assert "no default for penalty" in hyper(f"train gated {DATA}", status=2).err
    losses = []
    for penalty in (0, 100):
        hyper(f"train gated {DATA} --epochs 1 --set penalty={penalty} --out r{penalty}")
        losses.append(float(Path(f"r{penalty}/seed-0/curve.csv").read_text().split()[1].split(",")[1]))
    assert losses[1] - losses[0] == pytest.approx(100, abs=1e-3)
    assert json.loads(Path("r0/metrics.json").read_text())["model"] == "gated"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            "mymodels:Broken",
            f"mymodels.py, line {MODULE.splitlines().index('        return x @ x') + 1}: Runtime",
        ),
        ("mymodels:Wide", "logits of shape [200, 2]"),
        ("mymodels:Mien", "Did you mean 'Mine'?"),
        ("nowhere:Mine", "Cannot import nowhere"),
        ("pathlib:Path", "is no model"),
        ("mymodels:Mine --set widht=3", "Did you mean 'width'?"),
    ],
)
def test_its_faults_are_named(hyper, model, message):
    assert message in hyper(f"train {model} {DATA} --epochs 1", status=2).err
