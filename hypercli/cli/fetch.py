"""hyper fetch"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from hypercli.cli import completion
from hypercli.cli.options import Json
from hypercli.cli.output import print_json_once, print_table, say
from hypercli.cli.progress import Bar
from hypercli.datasets import cache, store
from hypercli.datasets.registry import datasets
from hypercli.errors import InputError, StorageError


def command(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME]...",
            help="The datasets to download. Without any, list them all.",
            autocompletion=completion.datasets,
        ),
    ] = None,
    every: Annotated[
        bool,
        Option(
            "--all", help="Act on every dataset. A download still skips those with a non-commercial licence."
        ),
    ] = False,
    verify: Annotated[
        bool,
        Option("--verify", help="Only check the cached files, and exit with status 3 if one is damaged."),
    ] = False,
    remove: Annotated[bool, Option("--remove", help="Delete the named datasets from the cache.")] = False,
    as_json: Json = False,
) -> None:
    """List, download, check or delete the built-in datasets.

    Other commands download what they need by themselves. The cache also holds a quick-loading copy of each
    large table that you have read, which is listed as store-KEY.

    Example: hyper fetch house cora
    """
    if verify and remove:
        raise InputError("--verify and --remove exclude each other. Use one.")
    if remove and not (names or every):
        raise InputError("Name the datasets to remove, or add --all.")
    implied = [
        name for name, dataset in datasets().items() if every and (remove or verify or not dataset.terms)
    ]
    wanted = list(dict.fromkeys([*(names or []), *implied]))
    stores = [name for name in wanted if name.startswith(store.PREFIX)]
    named = [name for name in wanted if name not in stores]
    if remove:
        entries = [*cache.remove(named), *store.remove(None if every else stores)]
    elif verify or not wanted:
        entries = cache.inspect(named if wanted else None)
        entries += store.inspect(stores if wanted and not every else None, verify)
    else:
        with Bar() as bar:
            entries = cache.fetch(wanted, bar.download)

    if as_json:
        print_json_once({"cache": str(cache.cache_root()), "datasets": [asdict(entry) for entry in entries]})
    else:
        say(f"Cache: {cache.cache_root()}")
        rows = ((entry.name, entry.status, entry.about, f"{entry.bytes / 1e6:.1f}") for entry in entries)
        print_table(["dataset", "status", "about", "MB"], rows, text_columns=3)
    errors = dict.fromkeys(entry.error for entry in entries if entry.error)
    if verify and names:
        lacking = [
            entry.name for entry in entries if entry.status in ("missing", "partial") and entry.name in names
        ]
        errors |= dict.fromkeys(f"{name} is not fully cached. Run `hyper fetch {name}`." for name in lacking)
    if errors and (wanted or verify):
        raise StorageError(" ".join(errors))
