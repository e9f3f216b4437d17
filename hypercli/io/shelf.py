"""What training works out from stored data whatever the seed, kept beside the store for the next command.

    <shelf>/<name>-<digest of all that it depends on>/     a file per array, and what was logged

A name has one entry, the last that was written, so a shelf does not grow.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hypercli.errors import HyperError
from hypercli.io.files import whole_folder

Arrays = dict[str, np.ndarray]
Notes = list[tuple[int, str]]  # log messages, with their levels
Value = TypeVar("Value")
_CONTENTS = "contents.json"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shelf:
    folder: Path

    def arrays(self, name: str, key: Sequence[Any], compute: Callable[[], Arrays]) -> Arrays:
        """`key` holds arrays and JSON values. Where the shelf cannot be written, the work is done again."""
        if (found := self.find(name, key)) is not None:
            return found
        with noted("hypercli") as notes:
            arrays = compute()
        entry = self._entry(name, key)
        with suppress(OSError, HyperError):
            self._write(name, entry, arrays, notes)
            return _opened(entry)[0]  # which several processes share, and the system can page out
        return arrays

    def value(self, name: str, key: Sequence[Any], kind: Any, compute: Callable[[], Value]) -> Value:
        """Of a type that pydantic can write as JSON."""
        from pydantic import TypeAdapter

        adapter, computed = TypeAdapter(kind), list[Value]()

        def as_text() -> Arrays:
            computed.append(compute())
            return {"json": np.frombuffer(adapter.dump_json(computed[0]), np.uint8)}

        text = self.arrays(name, key, as_text)["json"].tobytes()
        return computed[0] if computed else adapter.validate_json(text)

    def find(self, name: str, key: Sequence[Any]) -> Arrays | None:
        """Says again what was logged when they were computed, so that no warning is lost."""
        try:
            arrays, notes = _opened(self._entry(name, key))
        except (OSError, ValueError, EOFError):
            return None
        for level, note in notes:
            log.log(level, note)
        return arrays

    def _entry(self, name: str, key: Sequence[Any]) -> Path:
        digest = hashlib.sha256()
        for part in key:
            if isinstance(part, np.ndarray):
                digest.update(np.ascontiguousarray(part).ravel().data)
                part = [part.dtype.str, part.shape]
            digest.update(json.dumps(part).encode())
        return self.folder / f"{name}-{digest.hexdigest()[:32]}"

    def _write(self, name: str, entry: Path, arrays: Mapping[str, np.ndarray], notes: Notes) -> None:
        from filelock import FileLock

        self.folder.mkdir(0o700, exist_ok=True)
        with FileLock(self.folder / "lock"):
            with suppress(OSError, ValueError, EOFError):
                _opened(entry)  # another rank was faster
                return
            for old in (*self.folder.glob(f"{name}-*"), *self.folder.glob(".partial-*")):
                shutil.rmtree(old, ignore_errors=True)
            with whole_folder(entry) as draft:
                for key, array in arrays.items():
                    np.save(draft / f"{key}.npy", array, allow_pickle=False)
                (draft / _CONTENTS).write_text(json.dumps([list(arrays), notes]), encoding="utf-8")


def _opened(entry: Path) -> tuple[Arrays, Notes]:
    keys, notes = json.loads((entry / _CONTENTS).read_bytes())
    return {key: np.asarray(np.load(entry / f"{key}.npy", mmap_mode="c")) for key in keys}, notes


@contextmanager
def noted(logger: str) -> Iterator[Notes]:
    """What is logged meanwhile, so that it can be said again. With --quiet, that is only the warnings."""
    notes: Notes = []

    class Noting(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notes.append((record.levelno, record.getMessage()))

    source, handler = logging.getLogger(logger), Noting()
    source.addHandler(handler)
    try:
        yield notes
    finally:
        source.removeHandler(handler)
