"""Failures that a user can act on. Each message gives the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

# What the command line's options are in Python.
_OF_SOURCE = (
    "nodes", "id-column", "label-column", "member-column", "group-column", "weight-column", "time-column",
    "exact-labels", "target", "format", "table", "nodes-table",
)  # fmt: skip
_ARGUMENTS = (
    "data", "out", "preset", "resume", "model", "why", "explain", "doubts", "ratio", "seed", "trials",
    "splits", "device", "backend",
)  # fmt: skip
IN_PYTHON = {
    **{f"--{name}": f"Source({name.replace('-', '_')}=...)" for name in _OF_SOURCE},
    **{f"--{name}": f"the argument {name}" for name in _ARGUMENTS},
    **{f"--{name}": f"settings={{{name!r}: ...}}" for name in ("metric", "noise", "split")},
    **{f"--{name}": f"Hardware({name}=...)" for name in ("jobs", "threads", "ray")},
    "--column": "Source(column_kinds={NAME: KIND})",
    "--ignore-column": "Source(ignore_columns=[...])",
    "--unknown-label": "Source(unknown_labels=[...])",
    "--minutes": "the argument minutes of tune, and otherwise a setting",
    "--set": "settings={KEY: VALUE}",
}


class HyperError(Exception):
    """A message names the command line's options. A note, which a traceback shows, gives them in Python."""

    exit_status: int

    def __init__(self, message: str = ""):
        super().__init__(message)
        for option in dict.fromkeys(re.findall(r"--[a-z-]+", message)):
            if option in IN_PYTHON:
                self.add_note(f"In Python, {option} is {IN_PYTHON[option]}.")


class AccuracyMissed(HyperError):
    exit_status = 1


class InputError(HyperError):
    """Bad usage or bad input."""

    exit_status = 2


class StorageError(HyperError):
    """A download, the cache or the disk failed."""

    exit_status = 3


class TrainingError(HyperError):
    """Training diverged or ran out of memory."""

    exit_status = 4


class OutOfMemory(TrainingError):
    pass


class Diverged(TrainingError):
    pass


class RankLost(TrainingError):
    """Another process of a distributed training has gone."""


class PartlyFailed(HyperError):
    """Some of a command's jobs failed, and the rest are done."""

    def __init__(self, message: str, exit_status: int):
        super().__init__(message)
        self.exit_status = exit_status


def quoted(names: Iterable[object], most: int = 8) -> str:
    """The first few names, for a message."""
    first = [repr(str(name)[:60]) for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote within a sentence."""
    return str(error).strip().partition("\n")[0][:300].rstrip(". ") or type(error).__name__


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists them."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from {quoted(by_lower_case.values(), most=30)}."
