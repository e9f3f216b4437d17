"""Results go to standard output; everything else goes to standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hypercli.cli import launch

# Control characters would let a label move the cursor or recolour the terminal; the rest reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVELS = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "bold red")}
_json_stream: TextIO | None = None  # standard output, until it has its one object

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(
            Text.assemble(_LEVELS.get(record.levelno, ""), plain(record.getMessage())), soft_wrap=True
        )


def start() -> None:
    global _json_stream
    _json_stream = sys.stdout
    logging.getLogger("hypercli").handlers = [_Messages()]
    set_verbosity(quiet=False)


def set_verbosity(quiet: bool) -> None:
    """Under torchrun, all ranks but the first print only their errors."""
    level = logging.WARNING if quiet else logging.INFO
    logging.getLogger("hypercli").setLevel(logging.ERROR if launch.rank() else level)


def plain(text: object) -> str:
    """Text that a terminal shows and does not obey, in characters that the terminal has."""
    safe = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return safe.encode(stdout.encoding, "backslashreplace").decode(stdout.encoding)


def print_json_once(value: dict[str, Any]) -> None:
    """A command prints one object: its result or, failing that, its error."""
    global _json_stream
    if stream := _json_stream:
        _json_stream = None
        print(json.dumps(value, indent=2, allow_nan=False), file=stream, flush=True)


def say(line: str = "") -> None:
    stdout.print(plain(line), soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(plain(cell) for cell in row))
    say()
    stdout.print(table)


def number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
