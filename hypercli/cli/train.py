"""hyper train"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hypercli.cli.options import DATA_HELP, Backend, Device, Json, MinAccuracy, with_column_options
from hypercli.cli.progress import Bar
from hypercli.cli.summary import print_report, require_accuracy
from hypercli.data.source import Source
from hypercli.errors import InputError

log = logging.getLogger(__name__)


@with_column_options
def command(
    columns: Source,
    model: Annotated[str, Argument(metavar="MODEL", help="bhygnn or healhgnn.")],
    data: Annotated[str, Option("--data", metavar="DATA", help=DATA_HELP)],
    preset: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Default: paper, or default where the paper has none.")
    ] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
    ] = None,
    noise: Annotated[float | None, Option(help="Of the features of a benchmark that has none.")] = None,
    split: Annotated[
        str | None, Option(metavar="20/20/60", help="Train, validation and test percentages.")
    ] = None,
    runs: Annotated[int | None, Option(help="How many seeds. Default: 1.")] = None,
    epochs: Annotated[int | None, Option(help="The most epochs in a run.")] = None,
    seed: Annotated[int | None, Option(help="The first run's seed. Default: 0.")] = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Default: a new folder under runs/.")] = None,
    min_accuracy: MinAccuracy = None,
    device: Device = "auto",
    backend: Backend = "auto",
    precision: Annotated[str | None, Option(metavar="NAME", help="auto, float32 or bfloat16.")] = None,
    cuda_graph: Annotated[bool, Option(help="On a GPU, replay each step as a CUDA graph.")] = True,
    as_json: Json = False,
) -> None:
    """Train a model, report its test scores and save the run.

    Example: hyper train bhygnn --data house --noise 0.6 --runs 10
    """
    from hypercli.training.train import Interrupted, train

    settings = dict(map(_assignment, assignments or []))
    options = {
        "noise": noise,
        "split": split,
        "runs": runs,
        "epochs": epochs,
        "seed": seed,
        "precision": precision,
    }
    for key, value in options.items():
        if value is not None and settings.setdefault(key, value) is not value:
            raise InputError(f"Both --{key} and --set {key}= are given. Keep one.")
    try:
        with Bar() as bar:
            report = train(
                model,
                replace(columns, data=data),
                preset=preset,
                settings=settings,
                out=out,
                device=device,
                backend=backend,
                cuda_graph=cuda_graph,
                progress=bar.training,
                download_progress=bar.download,
            )
    except Interrupted as interruption:
        log.warning(f"Interrupted. What was trained so far is saved in {interruption.report.run_dir}.")
        print_report(interruption.report, as_json, per_class=False)
        raise
    print_report(report, as_json, per_class=False)
    require_accuracy(report, min_accuracy)


def _assignment(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    if not value.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as --set hidden=128.")
    return key.strip(), None if value.strip() == "null" else value.strip()  # the settings convert text
