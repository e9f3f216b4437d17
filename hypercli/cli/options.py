"""Options that several commands share."""

import functools
import inspect
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from hypercli.cli import completion, output
from hypercli.errors import InputError
from hypercli.io.source import Source
from hypercli.studies.hardware import Hardware

log = logging.getLogger(__name__)
DATA_HELP = "A file or folder that says which nodes are in which groups, or a built-in dataset's name."
RELATIONS_HELP = f"{DATA_HELP} Give several files for several kinds of group."


def _percentage(value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and 0 <= value <= 100):
        raise BadParameter("give a percentage from 0 to 100.")
    return value


def _finite(value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and value >= 0):
        raise BadParameter("give a number of at least 0.")
    return value


Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Device = Annotated[
    str, Option(metavar="NAME", help="Where to compute: cpu, cuda, cuda:N, or auto for a GPU if one works.")
]
Backend = Annotated[
    str,
    Option(
        metavar="NAME",
        help="Whose kernels a network runs on: triton, numba, torch, scatter, or auto for the fastest.",
    ),
]
MinAccuracy = Annotated[
    float | None,
    Option(
        metavar="PERCENT", callback=_percentage, help="Exit with status 1 if the test accuracy is below this."
    ),
]
MinScore = Annotated[
    float | None,
    Option(
        metavar="SCORE",
        callback=_finite,
        help="Exit with status 1 if the test score, by the run's metric, is worse than this.",
    ),
]
Metric = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The score to choose and report by: accuracy, macro-f1, auc, log-loss, ap, mae or rmse. "
        "Default: accuracy, but auc for very uneven classes, ap for several labels and mae for a number.",
    ),
]
Model = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A model that `hyper models` lists, or your own as module:Class.",
        autocompletion=completion.models,
    ),
]
Data = Annotated[
    list[str], Option("--data", metavar="DATA", help=RELATIONS_HELP, autocompletion=completion.datasets)
]
Relations = Annotated[
    list[str] | None,
    Option(
        "--data",
        metavar="FILE",
        help="Measure several files as one dataset with several kinds of group. Give it once for each file.",
    ),
]
Preset = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="The settings to start from: paper, tuned, default, or a YAML file. Default: paper on a "
        "benchmark that has it, and otherwise default.",
        autocompletion=completion.presets,
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one of the settings that `hyper settings` lists. Repeatable.",
    ),
]
Noise = Annotated[
    float | None,
    Option(
        help="The standard deviation of the noise in the features that are generated for a benchmark "
        "without any. Default: 1."
    ),
]
Split = Annotated[
    str | None,
    Option(
        metavar="20/20/60",
        help="The percentages of the labelled nodes for training, validation and testing. Default: "
        "70/15/15, or a benchmark's own.",
    ),
]
Epochs = Annotated[
    int | None, Option(help="The most epochs that a network trains for. Default: the preset's.")
]
CudaGraph = Annotated[
    bool, Option(help="On a GPU, record a training step once and replay it, which is faster.")
]
TrustedModels = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="MODULE:CLASS",
        help="Allow importing this class, which a run of someone else's own model needs. Importing "
        "runs its code.",
    ),
]
Run = Annotated[Path, Argument(metavar="RUN", help="A folder that `hyper train` saved.")]
OtherData = Annotated[
    list[str] | None,
    Option(
        "--data",
        metavar="DATA",
        help=f"{RELATIONS_HELP} Default: the training data.",
        autocompletion=completion.datasets,
    ),
]


def _columns(
    nodes: Annotated[
        str | None,
        Option(
            metavar="FILE", help="A table with a row per node: its id, its label if known, and any features."
        ),
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="The node table's column of ids. Default: the first.")
    ] = None,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="The column to predict. Default: label.")
    ] = None,
    target: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="What the label column holds: class (one per node), labels (several) or number. Default: "
            "inferred from its cells.",
        ),
    ] = None,
    ignore_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Do not use this column as a feature. Repeatable.")
    ] = None,
    member_column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The column of --data that holds node ids. Default: the one named like the id column.",
        ),
    ] = None,
    group_column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The column of --data that names the groups. Repeat it for several kinds of group. "
            "Write a+b if two columns together name a group.",
        ),
    ] = None,
    weight_column: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The column of --data with each membership's weight, such as a quantity."
        ),
    ] = None,
    time_column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A column of dates or numbers: train on the oldest nodes and test on the newest.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=KIND",
            help="Say what a column holds, as in zip=category. The kinds are number, number-point, "
            "number-comma, quantity, category, list, vector, text, date, date-dmy and date-mdy. Repeatable.",
        ),
    ] = None,
    unknown_label: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Treat this label as missing, as with -1 or tbd. Repeatable."),
    ] = None,
    exact_labels: Annotated[
        bool,
        Option(
            "--exact-labels",
            help="Take labels exactly as written: merge no spellings, and read none such as NA or -1 "
            "as missing.",
        ),
    ] = False,
    file_format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="The layout of --data, such as csv, baskets, lines or hif. Default: inferred from the file.",
        ),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The SQLite table or Excel sheet to read from --data.")
    ] = None,
    nodes_table: Annotated[
        str | None, Option(metavar="NAME", help="The SQLite table or Excel sheet to read from --nodes.")
    ] = None,
) -> Source:
    return Source(
        "",
        nodes,
        id_column,
        label_column,
        member_column,
        group_column,
        ignore_column or (),
        weight_column=weight_column,
        time_column=time_column,
        column_kinds=[_column_kind(text) for text in column or ()],
        unknown_labels=unknown_label or (),
        exact_labels=exact_labels,
        target=target,
        format=file_format,
        table=table,
        nodes_table=nodes_table,
    )


def _column_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name or not kind:
        raise InputError(f"--column {text}: expected NAME=KIND, such as --column zip=category.")
    return name.strip(), kind.strip()


def _hardware(
    device: Device = "auto",
    backend: Backend = "auto",
    cuda_graph: CudaGraph = True,
    jobs: Annotated[
        int | None,
        Option(
            help="The number of worker processes, for each GPU if there are any. Default: one per GPU "
            "or CPU core."
        ),
    ] = None,
    threads: Annotated[int, Option(help="The number of CPU threads in each worker.")] = 1,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on the Ray cluster at this HOST:PORT.")
    ] = None,
) -> Hardware:
    return Hardware(device, jobs, threads, ray, backend, cuda_graph)


def _quiet(
    quiet: Annotated[
        bool, Option("--quiet", "-q", help="Hide progress and notes, but not results or warnings.")
    ] = False,
) -> None:
    output.set_verbosity(quiet)


def _with_options_of(
    group: Callable[..., Any], into: str, command: Callable[..., None]
) -> Callable[..., None]:
    """Give a command the options of `group`, whose result it gets as the parameter `into`, if it has that."""
    shared, parameters = inspect.signature(group).parameters, inspect.signature(command).parameters
    own = [parameter for name, parameter in parameters.items() if name != into]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        result = group(**{name: values.pop(name) for name in shared})
        command(**values | ({into: result} if into in parameters else {}))

    wrapper.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared.values())}
    return wrapper


with_column_options = functools.partial(_with_options_of, _columns, "columns")
with_hardware_options = functools.partial(_with_options_of, _hardware, "hardware")
with_quiet_option = functools.partial(_with_options_of, _quiet, "quiet")


def other_source(data: list[str] | None, columns: Source) -> Source | None:
    if not data and columns.has_options:
        raise InputError("--nodes and the column options only describe --data. Add that option.")
    return replace(columns, data=data) if data else None


def settings_of(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    """The settings that --set gives, and those that have an option of their own."""
    settings: dict[str, Any] = {}
    for key, value in map(_assignment, assignments or []):
        if settings.get(key, value) != value:  # no error, since remedies are meant to be appended
            log.warning(f"--set {key}={value} replaces the earlier --set {key}={settings[key]}.")
        settings[key] = value
    for key, value in options.items():
        if value is not None and settings.setdefault(key, value) is not value:
            raise InputError(f"Both --{key} and --set {key}= are given. Keep one.")
    return settings


def _assignment(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    if not value.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as --set hidden=128.")
    return key.strip(), None if value.strip() == "null" else value.strip()  # the settings convert text
