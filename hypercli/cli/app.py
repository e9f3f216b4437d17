"""The `hyper` program, and its exit statuses."""

import logging
import sys
import traceback
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from hypercli import __version__
from hypercli.cli import (
    augment,
    doctor,
    evaluate,
    fetch,
    homophily,
    launch,
    models,
    output,
    predict,
    report,
    reproduce,
    settings,
    signals,
    train,
    tune,
)
from hypercli.cli.options import with_quiet_option
from hypercli.cli.parsing import Command
from hypercli.errors import HyperError, RankLost, StorageError, TrainingError

INTERNAL_ERROR, INTERRUPTED, BROKEN_PIPE = 70, 130, 141

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (
    train, predict, evaluate, report, homophily, tune, reproduce, augment, models, settings, fetch, doctor
):  # fmt: skip
    name = "eval" if module is evaluate else module.__name__.rpartition(".")[2]
    app.command(name, cls=Command)(with_quiet_option(module.command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hyper {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Predict a class, a number or several labels for things that come in groups.

    The things are the nodes of a hypergraph, such as products, and the groups are its hyperedges, such as
    orders. Start with `hyper train`. `hyper COMMAND --help` gives a command's options and an example.
    """


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    if launch.rank() and arguments[:1] != ["train"]:
        return 0
    output.start()
    status, message = 0, None
    try:
        signals.release()
        app(arguments, prog_name="hyper")
    except SystemExit as stop:
        # typer and rich exit with 1 when the reader of the output has gone; here 1 means a missed accuracy.
        status = BROKEN_PIPE if stop.code == 1 else int(stop.code or 0)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except HyperError as error:
        status, message = (
            error.exit_status,
            None if launch.rank() and isinstance(error, RankLost) else str(error),
        )
    except MemoryError:
        status, message = TrainingError.exit_status, "Out of memory. Use smaller data, or a larger machine."
    except OSError as error:
        status, message = (
            StorageError.exit_status,
            f"{error}. Check the path, its permissions and the free space.",
        )
    except Exception as error:
        status = INTERNAL_ERROR
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = (
            f"hyper failed unexpectedly ({error!r} in {Path(place.filename).name}, line {place.lineno}). "
            "Please report it; the Python API gives a traceback."
        )
    if signals.received and status != 0:
        status, message = INTERRUPTED, None
    if message:
        logging.getLogger("hypercli").error(f"Rank {launch.rank()}: {message}" if launch.rank() else message)
    if status not in (0, BROKEN_PIPE) and "--json" in arguments and not launch.rank():
        fallback = "Interrupted." if status == INTERRUPTED else "Bad usage; standard error has the details."
        output.print_json_once({"error": message or fallback, "exit_status": status})
    return status


def main() -> NoReturn:
    signals.hold()
    status = run(sys.argv[1:])
    signals.hold()  # Python's own clean-up would show a traceback
    sys.exit(status)
