"""hyper augment"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hypercli.cli import completion
from hypercli.cli.options import RELATIONS_HELP, Json, with_column_options
from hypercli.cli.output import number, print_json_once, say
from hypercli.cli.progress import Bar
from hypercli.io.source import Source


@with_column_options
def command(
    columns: Source,
    data: Annotated[
        list[str], Argument(metavar="DATA...", help=RELATIONS_HELP, autocompletion=completion.datasets)
    ],
    out: Annotated[
        Path, Option(metavar="FOLDER", help="A new folder for the copy, or FILE.json for one HIF file.")
    ],
    ratio: Annotated[float, Option(help="How many members to add for each that a hyperedge has.")] = 1.0,
    seed: Annotated[int, Option(help="The random seed that chooses the new members.")] = 0,
    as_json: Json = False,
) -> None:
    """Write a copy of a dataset whose groups mix classes more.

    Each hyperedge gains members from outside its majority class. The copy is for experiments on heterophily,
    and not for predictions, since its members are chosen by their labels.

    Example: hyper augment cora --out cora-mixed
    """
    from hypercli.analysis.augment import augment

    with Bar() as bar:
        result = augment(
            replace(columns, data=data), out, ratio=ratio, seed=seed, download_progress=bar.download
        )
    if as_json:
        print_json_once(asdict(result))
        return
    say(f"Added {result.added_members:,} members to {result.source} and wrote {result.out}")
    before, after = number(result.edge_homophily_before, 3), number(result.edge_homophily_after, 3)
    say(f"The hyperedge homophily h(e) was {before} and is now {after}")
