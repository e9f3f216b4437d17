import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer

from hypercli.cli.app import app
from tests.support import QUICK, python

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_80_columns_and_its_example_parses(hyper, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, hyper(f"{name} --help").out.splitlines())) <= 80
    program, command, *arguments = shlex.split(COMMANDS[name].help.split("Example: ")[1])
    assert (program, command) == ("hyper", name)
    assert COMMANDS[name].make_context(name, arguments).params["quiet"] is False


def test_no_summary_is_cut_off_at_80_columns(hyper, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    listed = dict(line.split(maxsplit=1) for line in hyper("--help").out.split("Commands:\n")[1].splitlines())
    assert listed == {name: command.help.splitlines()[0] for name, command in COMMANDS.items()}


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


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_takes_its_one_value_once(hyper, name):
    for option in COMMANDS[name].params:
        first = option.opts[0]
        if option.param_type_name != "option" or option.multiple:
            continue
        if option.secondary_opts:
            assert "more than once" in hyper(f"{name} {first} {option.secondary_opts[0]}", status=2).err
        elif not option.is_flag:
            assert f"{first} is given more than once" in hyper(f"{name} {first} 1 {first}=2", status=2).err


def test_repeatable_options_and_lone_flags_may_repeat():
    line = "mlp --data --out --set a=1 --set=b=2 --json --json --out run"
    values = COMMANDS["train"].make_context("train", line.split()).params
    assert (list(values["assignments"]), values["data"], values["as_json"]) == (
        ["a=1", "b=2"],
        ["--out"],
        True,
    )


INTERRUPTED_IMPORT = """
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == sys.argv[-1]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as an extension module reports it") from None

sys.meta_path.insert(0, Finder())
from hypercli.__main__ import main
main()
"""


@pytest.mark.parametrize("module", ["typer", "torch"])
def test_ctrl_c_during_an_import_prints_no_traceback(module):
    process = python("-c", INTERRUPTED_IMPORT, "train", "mlp", "--json", "--data", module)
    out, err = process.communicate()
    assert (process.returncode, err, json.loads(out)["error"]) == (130, "", "Interrupted.")
