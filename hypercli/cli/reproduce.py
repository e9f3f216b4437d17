"""hyper reproduce"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hypercli.cli import completion
from hypercli.cli.options import Assignments, Json, settings_of, with_hardware_options
from hypercli.cli.output import print_json_once, print_table, say
from hypercli.cli.progress import Bar
from hypercli.errors import PartlyFailed
from hypercli.shipped import study_names
from hypercli.studies.hardware import Hardware

log = logging.getLogger(__name__)


@with_hardware_options
def command(
    hardware: Hardware,
    study: Annotated[
        str | None,
        Argument(
            metavar="[STUDY]",
            help="A built-in study's name, or your own YAML file. Without one, list the built-in studies.",
            autocompletion=completion.studies,
        ),
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Run only this dataset of the study. Repeatable.",
            autocompletion=completion.datasets,
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Run only this model. Your own module:Class is added as a row. Repeatable.",
            autocompletion=completion.models,
        ),
    ] = None,
    preset: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Run only the rows with this preset. Repeatable.",
            autocompletion=completion.presets,
        ),
    ] = None,
    runs: Annotated[
        int | None,
        Option(help="How many seeds to train for each cell. Default: the study's, which is mostly 10."),
    ] = None,
    seed: Annotated[int, Option(help="The first random seed.")] = 0,
    assignments: Assignments = None,
    reduced: Annotated[
        bool,
        Option("--reduced", help="Only check that the study runs, with tiny models on two of its datasets."),
    ] = False,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="Where to write the tables and keep the finished runs' scores.")
    ] = Path("results"),
    as_json: Json = False,
) -> None:
    """Run a table of experiments, from a paper or of your own.

    It sets the scores beside the published ones, and writes CSV, Markdown and LaTeX. Run again, it trains
    only what is missing.

    Example: hyper reproduce bhygnn-table-1 --data senate --runs 3
    """
    if study is None:
        _list_studies(as_json)
        return
    from hypercli.studies.reproduce import reproduce

    with Bar().resumable() as bar:
        result = reproduce(
            study,
            out=out,
            datasets=data or (),
            models=model or (),
            presets=preset or (),
            runs=runs,
            seed=seed,
            reduced=reduced,
            settings=settings_of(assignments),
            hardware=hardware,
            progress=bar.study,
            download_progress=bar.download,
        )
    if as_json:
        print_json_once(result.model_dump(mode="json"))
    else:
        say(result.caption)
        print_table(*result.comparison(), text_columns=2)
        say()
        say(f"Wrote {', '.join(result.files)}")
    failed = [cell for cell in result.cells if cell.error]
    for error in dict.fromkeys(cell.error for cell in failed):
        cells = [cell for cell in failed if cell.error == error]
        others = f" and {len(cells) - 1} more" if len(cells) > 1 else ""
        log.warning(f"{cells[0].row} on {cells[0].column}{others}: {error}")
    if failed:
        raise PartlyFailed(
            f"{len(failed)} of {len(result.cells)} cells failed. The same command tries them again.",
            max(cell.exit_status for cell in failed),
        )


def _list_studies(as_json: bool) -> None:
    from hypercli.studies.study import read_study

    titles = {name: read_study(name).title for name in study_names()}
    if as_json:
        print_json_once({"studies": [{"name": name, "title": title} for name, title in titles.items()]})
    else:
        print_table(["study", "title"], titles.items(), text_columns=2)
