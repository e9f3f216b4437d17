"""hyper train"""

import logging
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from hypercli.cli import launch
from hypercli.cli.options import (
    Assignments,
    Backend,
    CudaGraph,
    Data,
    Device,
    Epochs,
    Json,
    Metric,
    MinAccuracy,
    MinScore,
    Model,
    Noise,
    Preset,
    Split,
    settings_of,
    with_column_options,
)
from hypercli.cli.progress import Bar
from hypercli.cli.summary import print_report, require_accuracy, require_score
from hypercli.io.source import Source

log = logging.getLogger(__name__)


@with_column_options
def command(
    columns: Source,
    data: Data,
    model: Model = "auto",
    minutes: Annotated[
        float | None,
        Option(help="The time that auto may take. Default: a plan made from the size of the data."),
    ] = None,
    preset: Preset = None,
    assignments: Assignments = None,
    noise: Noise = None,
    split: Split = None,
    runs: Annotated[
        int | None, Option(help="How many times to train, each with the next seed. Default: 1.")
    ] = None,
    epochs: Epochs = None,
    seed: Annotated[int | None, Option(help="The first random seed. Default: 0.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to save the run. Default: a new folder under runs/."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the interrupted training that --out names.")
    ] = False,
    metric: Metric = None,
    min_accuracy: MinAccuracy = None,
    min_score: MinScore = None,
    device: Device = "auto",
    backend: Backend = "auto",
    precision: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A network's number format: float32 or bfloat16. Default: bfloat16 where the "
            "hardware has it.",
        ),
    ] = None,
    cuda_graph: CudaGraph = True,
    as_json: Json = False,
) -> None:
    """Train a model, report its test scores and save the run.

    Without MODEL it trains several models and blends them.

    Example: hyper train --data orders.csv --nodes products.csv
    """
    from hypercli.runs.train import Interrupted, assist, train

    if launch.rank():
        assist(replace(columns, data=data), device=device, backend=backend)
        return

    settings = settings_of(
        assignments,
        noise=noise,
        split=split,
        runs=runs,
        epochs=epochs,
        seed=seed,
        precision=precision,
        minutes=minutes,
        metric=metric,
    )
    try:
        with Bar() as bar:
            report = train(
                model,
                replace(columns, data=data),
                preset=preset,
                settings=settings,
                out=out,
                resume=resume,
                device=device,
                backend=backend,
                cuda_graph=cuda_graph,
                progress=bar.training,
                download_progress=bar.download,
                distributed=launch.has_several_ranks(),
            )
    except Interrupted as interruption:
        log.warning(
            f"Interrupted. What was trained so far is saved in {interruption.report.run_dir}. "
            f"To go on, repeat the command with --out {shlex.quote(str(interruption.resume_from))} --resume."
        )
        print_report(interruption.report, as_json, per_class=False)
        raise
    print_report(report, as_json, per_class=False)
    require_accuracy(report, min_accuracy)
    require_score(report, min_score)
