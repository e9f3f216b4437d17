import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer

from hypercli.cli.app import app
from hypercli.models import MODELS
from hypercli.shipped import model_names
from tests.support import QUICK, python

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_its_example_parses(hyper, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, hyper(f"{name} --help").out.splitlines())) <= 80
    program, command, *arguments = shlex.split(COMMANDS[name].help.split("Example: ")[1])
    assert (program, command) == ("hyper", name)
    assert COMMANDS[name].make_context(name, arguments).params["quiet"] is False


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("train he", ["healhgnn"]),
        ("train mlp --data cora-c", ["cora-ca", "cora-ca-het"]),
        ("train mlp --preset t", ["tuned"]),
    ],
)
def test_completion_knows_the_names_without_torch(line, offered):
    environment = {
        "_HYPER_COMPLETE": "complete_bash",
        "COMP_WORDS": f"hyper {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    out, err = python("-X", "importtime", "-m", "hypercli", env=environment).communicate()
    assert (out.split(), "torch" in err) == (offered, False)
    assert model_names() == sorted(MODELS)


def test_quiet_keeps_results_and_drops_notes(hyper, shop):
    loud, quiet = hyper(f"homophily {shop}"), hyper(f"homophily {shop} --quiet --plot h.svg")
    assert (quiet.out, quiet.err, "Read orders.csv" in loud.err) == (loud.out, "", True)
    mean = hyper(f"homophily {shop} --json").json["datasets"][0]["edge_homophily"]
    assert f"h(e), mean {mean:.3f}" in Path("h.svg").read_text(encoding="utf-8")
    assert "End its name in .png" in hyper(f"homophily {shop} --plot h.txt", status=2).err


def test_explain_gives_boundary_scores_or_says_that_there_are_none(hyper, shop):
    for model in ("healhgnn", "mlp"):
        hyper(f"train {model} --data {shop} {QUICK} --runs 2 --out {model}")
    hyper("predict healhgnn --out labels.csv --explain boundary.csv")
    boundary = pd.read_csv("boundary.csv")
    assert boundary["id"].equals(pd.read_csv("labels.csv")["id"])
    assert 0 <= boundary["boundary"].min() < boundary["boundary"].max() <= 1
    assert "neither gates nor" in hyper("predict mlp --out a.csv --explain b.csv", status=2).err
