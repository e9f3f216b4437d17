"""hyper tune"""

import logging
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from hypercli.cli import completion
from hypercli.cli.options import (
    Assignments,
    Data,
    Epochs,
    Json,
    Metric,
    Model,
    Noise,
    Preset,
    Split,
    settings_of,
    with_column_options,
    with_hardware_options,
)
from hypercli.cli.output import print_json_once, print_table, say
from hypercli.cli.progress import Bar
from hypercli.io.source import Source
from hypercli.studies.hardware import Hardware

SHOWN_TRIALS = 5
log = logging.getLogger(__name__)


@with_column_options
@with_hardware_options
def command(
    hardware: Hardware,
    columns: Source,
    model: Model,
    data: Data,
    out: Annotated[Path, Option(metavar="PRESET.yaml", help="Where to write the best settings.")],
    space: Annotated[
        str,
        Option(
            metavar="NAME|FILE",
            help="The settings and values to search: default, paper, tuned, or a YAML file.",
            autocompletion=completion.spaces,
        ),
    ] = "default",
    trials: Annotated[
        int | None,
        Option(
            help="How many combinations of settings to try. Default: all of a small grid, and otherwise 40."
        ),
    ] = None,
    minutes: Annotated[
        float | None, Option(help="Stop after about this long, and keep the best settings so far.")
    ] = None,
    splits: Annotated[int, Option(help="How many seeds each trial is averaged over.")] = 3,
    preset: Preset = None,
    assignments: Assignments = None,
    noise: Noise = None,
    split: Split = None,
    epochs: Epochs = None,
    seed: Annotated[int | None, Option(help="The first split's seed. Default: 1000.")] = None,
    metric: Metric = None,
    as_json: Json = False,
) -> None:
    """Search for better settings, and save them as a preset.

    The validation score chooses. At the end, the starting and the best settings are scored on test nodes
    that no trial has used.

    Example: hyper tune bhygnn --data cora --minutes 10 --out cora.yaml
    """
    from hypercli.data.scores import decimals
    from hypercli.studies.tune import tune

    with Bar().resumable() as bar:
        search = tune(
            model,
            replace(columns, data=data),
            out,
            space=space,
            preset=preset,
            settings=settings_of(
                assignments, noise=noise, split=split, epochs=epochs, seed=seed, metric=metric
            ),
            trials=trials,
            minutes=minutes,
            splits=splits,
            hardware=hardware,
            progress=bar.study,
            download_progress=bar.download,
        )
    for name, scored in (("starting", search.held_out.start), ("best", search.held_out.best)):
        if scored.error:
            log.warning(f"The {name} preset has no test score. {scored.error}")
    if as_json:
        print_json_once(search.model_dump(mode="json"))
        return
    states = [trial.state for trial in search.trials]
    first, *others = search.seeds
    seeds = f"the seeds {first} to {others[-1]}" if others else f"the seed {first}"
    say(
        f"{search.model} on {search.dataset}: "
        + ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
        + f" trials, with {seeds}"
    )
    complete = sorted(
        (trial for trial in search.trials if trial.state == "complete"),
        key=lambda trial: abs(trial.score - search.val_score),
    )
    shown = complete[:SHOWN_TRIALS]
    print_table(
        ["trial", *(str(trial.number + 1) for trial in shown)],
        [
            ["validation score", *(f"{trial.score:.{decimals(search.metric)}f}" for trial in shown)],
            *([key, *(_short(trial.settings[key]) for trial in shown)] for key in search.best.settings),
        ],
    )
    say()
    say(search.held_out.text())
    say(f"Wrote {out}. Use it with `hyper train {model} --preset {shlex.quote(str(out))}` and the same data.")
    if not search.held_out.in_every_seed:
        say("In that training only seed 0 tests on the kept nodes. Others also test on nodes of the search.")


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
