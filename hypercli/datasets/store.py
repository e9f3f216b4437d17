"""The store: a user's large tables, read once and kept in the cache as arrays that open as memory maps.

    <cache>/stores/<key>/<reading>/     the arrays, and a record of what they were read from
    <cache>/stores/<key>/.<reading>/    its shelf: what training has worked out from them

The key digests the release, the state of each file and the column options. A saved run names the id column
and the kind of target that its first reading found by itself, so those two only tell readings apart, and a
reading serves whoever asks for what it found.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hypercli import __version__
from hypercli.data.dataset import Dataset
from hypercli.datasets.cache import CacheEntry
from hypercli.errors import InputError, StorageError, first_line
from hypercli.io.files import cache_root, sha256, whole_folder
from hypercli.io.shelf import noted
from hypercli.io.source import Source

FORMAT_VERSION = 1  # raise it also when the same files come to give other data, or other things on the shelf
MIN_BYTES, MIN_ROWS = 2**26, 5_000_000  # from either on, data is stored
PREFIX = "store-"  # of the name under which `fetch` lists one
_RECORD = "record.json"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    version: list[Any]
    name: str
    files: dict[str, list[int] | None]  # the state of each, by its full path
    id_columns: list[str | None]  # as asked for, and as found
    kinds: list[str | None]  # the same, of the target
    notes: list[tuple[int, str]]  # what reading logged, with its level
    sizes: dict[str, int]
    checksums: dict[str, str]

    @property
    def is_current(self) -> bool:
        return self.version == _version() and self.files == _states(list(map(Path, self.files)))


def read(source: Source, remembered: Source | None, kind: str | None) -> Dataset:
    """A user's data: from its store if it is large, which is made first if need be."""
    # pandas takes longer to import than cora to read.
    from hypercli.io import footprint
    from hypercli.io.mapped import open_dataset
    from hypercli.io.readers.sources import read_source, table_files

    tables, nodes = table_files(source, remembered)
    files = [*tables, *filter(None, [nodes])]
    if not tables or (
        sum(file.stat().st_size for file in files) < MIN_BYTES
        and sum(map(footprint.rows_of, files)) < MIN_ROWS
    ):
        return read_source(source, remembered, kind)

    states = _states(files)
    options = asdict(replace(source, data="", nodes=None, id_column=None, target=None))
    home = _root() / _digest(
        _version(),
        states,
        list(map(str, map(Path.resolve, files))),
        options,
        remembered and asdict(remembered),
    )
    if not (folder := _serving(home, source, kind)):
        footprint.require_fit(tables, nodes)
        with _locked(home) as can_write:
            # Looked for again under the lock: another process may have done the work meanwhile.
            if not (folder := _serving(home, source, kind)):
                log.info(
                    f"Reading {', '.join(map(str, files))} into a store in {_root()}. This is done once."
                )
                with noted("hypercli.io") as notes:
                    dataset = read_source(source, remembered, kind, is_large=True)
                if _states(files) != states:
                    raise InputError(f"{dataset.name} changed while it was read. Run the command again.")
                asked = [source.id_column, dataset.origin.id_column], [kind, dataset.node_targets.kind]
                record = Record(_version(), dataset.name, states, *asked, notes, {}, {})
                folder = home / _digest(source.id_column, kind)
                return open_dataset(folder) if can_write and _save(dataset, record, folder) else dataset
    for level, note in _record(folder).notes:  # type: ignore[union-attr]
        log.log(level, note)
    return open_dataset(folder)


def inspect(wanted: Sequence[str] | None = None, verify: bool = False) -> list[CacheEntry]:
    """These stores, or all. Only `verify` reads them through, against their checksums."""
    return [_entry(home, verify) for home in _homes(wanted)]


def remove(wanted: Sequence[str] | None = None) -> list[CacheEntry]:
    removed = []
    for home in _homes(wanted):
        removed.append(replace(_entry(home, False), status="missing", bytes=0, error=None))
        with _locked(home):
            shutil.rmtree(home, ignore_errors=True)
        if home.exists():
            raise StorageError(f"Cannot remove {home}. Check its permissions.")
    return removed


def _serving(home: Path, source: Source, kind: str | None) -> Path | None:
    for folder in _readings(home):
        record = _record(folder)
        if (
            record
            and source.id_column in record.id_columns
            and kind in record.kinds
            and _is_whole(folder, record)
        ):
            return folder
    return None


def _save(dataset: Dataset, record: Record, folder: Path) -> bool:
    import pyarrow as pa

    from hypercli.io.mapped import save_dataset

    for other in _homes(None):  # what was stored of the same files before they changed
        records = [_record(each) for each in _readings(other)]
        if records and all(
            each and each.files.keys() == record.files.keys() and not each.is_current for each in records
        ):
            shutil.rmtree(other, ignore_errors=True)
    for abandoned in (*folder.parent.glob(".partial-*"), folder):
        shutil.rmtree(abandoned, ignore_errors=True)
    try:
        with whole_folder(folder) as draft:
            draft.chmod(0o700)  # the cache may be shared, and the user's files not
            save_dataset(dataset, draft)
            sizes = {file.name: file.stat().st_size for file in draft.iterdir()}
            record = replace(record, sizes=sizes, checksums={name: sha256(draft / name) for name in sizes})
            (draft / _RECORD).write_text(json.dumps(asdict(record)), encoding="utf-8")
    except (StorageError, pa.ArrowException) as error:
        _warn_of_no_store(error)
        return False
    return True


def _warn_of_no_store(error: Exception) -> None:
    log.warning(
        f"{first_line(error)}. So no store is kept, and the next command will read the files again. "
        "HYPER_CACHE names the folder for stores."
    )


def _entry(home: Path, verify: bool) -> CacheEntry:
    name, records = PREFIX + home.name, {folder: _record(folder) for folder in _readings(home)}
    size = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    about = next((", ".join(record.files) for record in records.values() if record), "")
    for folder, record in records.items():
        is_sound = record and _is_whole(folder, record)
        if (
            not record
            or not is_sound
            or (verify and any(sha256(folder / file) != digest for file, digest in record.checksums.items()))
        ):
            error = (
                f"{folder} is damaged. Run `hyper fetch --remove {name}`, and its files will be read again."
            )
            return CacheEntry(name, about, "damaged", size, error)
    if not records:
        return CacheEntry(name, about, "partial", size)
    is_current = all(record and record.is_current for record in records.values())
    return CacheEntry(name, about, "cached" if is_current else "outdated", size)


def _root() -> Path:
    return cache_root() / "stores"


def _homes(wanted: Sequence[str] | None) -> list[Path]:
    homes = {PREFIX + home.name: home for home in sorted(_root().glob("*")) if home.is_dir()}
    for name in wanted or ():
        if name not in homes:
            raise InputError(f"The cache holds no {name!r}. `hyper fetch` lists what it holds.")
    return [homes[name] for name in (homes if wanted is None else wanted)]


def _readings(home: Path) -> list[Path]:
    return sorted(home.glob("[!.]*"))


def _record(folder: Path) -> Record | None:
    with suppress(OSError, ValueError, TypeError):
        return Record(**json.loads((folder / _RECORD).read_bytes()))
    return None


def _is_whole(folder: Path, record: Record) -> bool:
    return {
        file.name: file.stat().st_size for file in folder.iterdir() if file.name != _RECORD
    } == record.sizes


def _version() -> list[Any]:
    return [FORMAT_VERSION, __version__]


def _states(files: Sequence[Path]) -> dict[str, list[int] | None]:
    """The change time cannot be set back, unlike the modification time."""
    states: dict[str, list[int] | None] = {}
    for file in map(Path.resolve, files):
        states[str(file)] = None
        with suppress(OSError):
            found = file.stat()
            states[str(file)] = [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]
    return states


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


@contextmanager
def _locked(home: Path) -> Iterator[bool]:
    """Yields whether the cache can be written. Data can be used without it."""
    from filelock import FileLock

    lock = FileLock(home.with_suffix(".lock"))
    try:
        lock.acquire()
    except OSError as error:
        _warn_of_no_store(error)
    try:
        yield lock.is_locked
    finally:
        lock.release()
