"""hyper settings"""

from dataclasses import asdict
from itertools import groupby
from typing import Annotated

from typer import Option

from hypercli.cli import completion
from hypercli.cli.options import Json, Model, Preset, other_source, with_column_options
from hypercli.cli.output import print_json_once, print_table, say
from hypercli.cli.progress import Bar
from hypercli.io.source import Source


@with_column_options
def command(
    columns: Source,
    model: Model = "auto",
    data: Annotated[
        list[str] | None,
        Option(
            "--data",
            metavar="DATA",
            help="Show the values for this dataset, file or folder. Default: those for any tables of your "
            "own that are not large.",
            autocompletion=completion.datasets,
        ),
    ] = None,
    preset: Preset = None,
    as_json: Json = False,
) -> None:
    """List a model's settings with their values and meanings.

    The value is what `hyper train` uses, and --set KEY=VALUE changes it there. Where a preset or the dataset
    has replaced the built-in default, that follows in brackets.

    Example: hyper settings bhygnn --data cora --preset tuned
    """
    from hypercli.runs.catalogue import list_settings
    from hypercli.settings import spelt

    with Bar() as bar:
        settings = list_settings(
            model, other_source(data, columns), preset=preset, download_progress=bar.download
        )
    if as_json:
        print_json_once({"model": model, "settings": [asdict(setting) for setting in settings]})
        return
    say(f"The settings of {model} on {', '.join(data or ['your own data'])}")
    for source in dict.fromkeys(setting.source for setting in settings):
        if source not in ("built in", "protocol", "required"):
            say(f"Preset: {source}")
    say("A value in brackets is the built-in default that has been replaced.")
    for group, members in groupby(settings, lambda setting: setting.group):
        rows = []
        for each in members:
            value = "required" if each.source == "required" else spelt(each.value)
            replaced = "" if each.value == each.built_in else f" ({spelt(each.built_in)})"
            rows.append((each.name, value + replaced, each.text()))
        print_table([group, "value", "meaning"], rows, text_columns=3)
