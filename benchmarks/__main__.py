"""Print the tables of docs/performance.md. Needs Linux, and the benchmark datasets or HYPER_MIRROR."""

import argparse
import math
import multiprocessing
import shlex
import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import torch

from benchmarks import cases, large, libraries, precision, reference, suite
from benchmarks.commands import command_times
from benchmarks.limits import bandwidth, matrix_rate
from benchmarks.rivals import RIVALS
from benchmarks.step import Timing, measure, prepare
from hypercli.errors import TrainingError

Result = TypeVar("Result")
PARTS = ("steps", "growth", "commands", "precision", "libraries")
LARGE_PARTS = ("large", "sampling", "loaders", "ranks")
# Forking from a server spares each case the import of torch, but would distort a CPU's peak memory.
START_METHOD = "forkserver" if torch.cuda.is_available() else "spawn"
multiprocessing.set_forkserver_preload(["benchmarks.step"])


def isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context(START_METHOD)) as pool:
        return pool.submit(function, *arguments).result()


def compare(model: str, name: str, device: str, seconds: float, precision: str) -> tuple[Timing, Timing, str]:
    """The reference and ours, at the largest width up to the paper's at which the reference fits."""
    settings = cases.paper_size(model, name) | {"precision": precision}
    wanted = prepare(model, name, "paper", settings, device).config.model_dump()["hidden"]
    for halvings in range(wanted.bit_length() - 3):
        settings["hidden"] = wanted >> halvings
        if "latent" in settings:
            settings["latent"] = min(settings["latent"], settings["hidden"])
        arguments = model, name, "paper", settings, device
        try:
            plain = isolated(measure, arguments, True, seconds)
        except TrainingError:
            continue
        width = f"{wanted >> halvings} of {wanted}" if halvings else str(wanted)
        return plain, isolated(measure, arguments, False, seconds), width
    raise TrainingError(f"The reference for {model} fits on {name} at no width.")


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.01 else 1}f}"


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print_row("---" if index == 0 else "--:" for index in range(len(names)))


def steps(models: list[str], datasets: list[str], device: str, seconds: float, precision: str) -> None:
    rate, speed, gains, bounds = matrix_rate(device, precision), bandwidth(device), [], []
    print(f"\nA large matrix product runs at {rate / 1e9:,.0f} GFLOP/s, a copy at {speed / 1e9:,.0f} GB/s.")
    print_header(
        "Case", "Width", "Reference ms", "Ours ms", "Speed-up", "Arithmetic ms", "Traffic ms",
        "Reference GB", "Ours GB", "Estimate GB",
    )  # fmt: skip
    for model in models:
        for name in datasets:
            plain, ours, width = compare(model, name, device, seconds, precision)
            floors = ours.operations / rate, ours.traffic / speed
            gains.append(plain.seconds / ours.seconds)
            bounds.append(plain.seconds / max(floors))
            times = [milliseconds(value) for value in (plain.seconds, ours.seconds, *floors)]
            sizes = [
                f"{value / 1e9:.2f}" for value in (plain.peak_bytes, ours.peak_bytes, ours.estimated_bytes)
            ]
            print_row([f"{model} {name}", width, *times[:2], f"{gains[-1]:.1f}×", *times[2:], *sizes])
    print(f"\nGeometric mean {statistics.geometric_mean(gains):.1f}×, least {min(gains):.1f}×.")
    print(
        f"At the larger floor they would be {statistics.geometric_mean(bounds):.1f}× and {min(bounds):.1f}×."
    )


def growth(models: list[str], device: str, seconds: float) -> None:
    print_header(
        "Default preset",
        "Walmart ms",
        "Ten times ms",
        "Ratio",
        "Walmart GB",
        "Ten times GB",
        "Ratio",
        "Estimate GB",
    )
    for model in models:
        one, ten = (
            isolated(measure, (model, f"walmart-x{n}", "default", {}, device), False, seconds)
            for n in (1, 10)
        )
        times = milliseconds(one.seconds), milliseconds(ten.seconds), f"{ten.seconds / one.seconds:.1f}"
        sizes = (
            one.peak_bytes / 1e9,
            ten.peak_bytes / 1e9,
            ten.peak_bytes / one.peak_bytes,
            ten.estimated_bytes / 1e9,
        )
        print_row([model, *times, *(f"{size:.1f}" for size in sizes)])


def commands(device: str) -> None:
    print_header("Command", "Cold s", "Warm s", "In Python s", "Peak GB")
    for what, *times, peak in command_times(device):
        print_row([what, *("" if math.isnan(value) else f"{value:.2f}" for value in (*times, peak / 1e9))])


def precisions(device: str) -> None:
    print_header("Case", "Changes to `paper`", "float32", "bfloat16", "Difference ± its standard error")
    for model, data, settings in precision.CASES:
        full, half = (
            precision.accuracies(model, data, settings, name, device) for name in ("float32", "bfloat16")
        )
        changes, gain = " ".join(f"{key}={value}" for key, value in settings.items()), half - full
        error = gain.std(ddof=1) / math.sqrt(len(gain))
        print_row(
            [
                f"{model} {data}",
                changes,
                f"{full.mean():.2f}",
                f"{half.mean():.2f}",
                f"{gain.mean():+.2f} ± {error:.2f}",
            ]
        )


def beside_libraries(datasets: list[str], device: str, seconds: float) -> None:
    print_header(
        "Case", *(f"{name} ms" for name in libraries.LIBRARIES), "Ours ms", "Speed-up over the faster"
    )
    for model in ("hgnn", "hcha"):
        for name in datasets:
            *others, ours = times = [
                isolated(libraries.step_seconds, model, name, library, device, seconds)
                for library in (*libraries.LIBRARIES.values(), None)
            ]
            fastest = min((value for value in others if not math.isnan(value)), default=math.nan)
            print_row([f"{model} {name}", *map(milliseconds, times), f"{fastest / ours:.1f}×"])


def beside_rivals(tasks: list[Path], models: list[str], options: list[str]) -> None:
    print_header("Test accuracy (wall time, peak memory)", *RIVALS, *(f"`{model}`" for model in models))
    for row in suite.rows(tasks, models, options):
        print_row(row)


def on_large_data(options: argparse.Namespace) -> None:
    folders = [large.orders(options.orders, millions) for millions in options.millions]
    networks = options.models or list(reference.REFERENCES)
    if "large" in options.parts:
        print_header(
            "Case", "Train s", "Predict s", "Together s", "Peak GB", "Second start s", "Test accuracy"
        )
        for folder, model in product(folders, options.models or suite.MODELS):
            print_row(large.end_to_end(folder, model))
    if "sampling" in options.parts:
        print_header("Accuracy", "All nodes at once", "Sampled")
        for data, model in product(options.datasets or map(str, folders), networks):
            print_row(large.accuracies(data, model, options.runs))
    if "loaders" in options.parts:
        print_header("Loader", "Batches per second")
        for row in large.loader_rates(folders[0], dict(each.split("=") for each in options.python)):
            print_row(row)
    if "ranks" in options.parts:
        print_header("Training", "One rank s", "Two ranks s", "Speed-up", "Of the whole command")
        for row in (row for model in networks for row in large.rank_seconds(folders[0], model)):
            print_row(row)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=(*PARTS, *LARGE_PARTS, "suite"), help=f"default: {', '.join(PARTS)}"
    )
    parser.add_argument(
        "--orders", type=Path, default="orders", metavar="FOLDER", help="for generated orders"
    )
    parser.add_argument("--millions", type=int, nargs="+", default=[20], help="of memberships in those")
    parser.add_argument("--python", nargs="+", default=[], metavar="LIBRARY=PYTHON", help="for loaders")
    parser.add_argument("--runs", type=int, default=3, help="for sampling: the seeds")
    parser.add_argument("--precision", default="auto", help="of our steps")
    parser.add_argument("--models", nargs="+", help="default: bhygnn and healhgnn, and for suite also auto")
    parser.add_argument("--datasets", nargs="+", help="for suite, the names of tasks; default: all")
    parser.add_argument("--suite", type=Path, metavar="FOLDER", help="run the part suite on these tasks")
    parser.add_argument(
        "--train-options", type=shlex.split, default=[], help="for suite, as in --train-options='--epochs 5'"
    )
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument(
        "--seconds", type=float, default=3, help="repeat each step for this long, and at least twice"
    )
    options = parser.parse_args()
    options.parts = options.parts or (["suite"] if options.suite else PARTS)
    if ("suite" in options.parts) != bool(options.suite) or (options.suite and len(options.parts) > 1):
        parser.error("the part suite runs alone, and needs --suite FOLDER")
    hardware = (
        f"{torch.get_num_threads()} CPU threads"
        if options.device == "cpu"
        else torch.cuda.get_device_name(options.device)
    )
    if options.suite:
        tasks = suite.find_tasks(options.suite, options.datasets)
        print(f"torch {torch.__version__} on {hardware}")
        device = [] if "--device" in options.train_options else ["--device", options.device]
        beside_rivals(tasks, options.models or list(suite.MODELS), [*device, *options.train_options])
        return
    if set(options.parts) & set(LARGE_PARTS):
        if set(options.parts) - set(LARGE_PARTS):
            parser.error(f"the parts {', '.join(LARGE_PARTS)} run apart from the others")
        print(f"torch {torch.__version__} on {hardware}")
        on_large_data(options)
        return
    options.models = options.models or list(reference.REFERENCES)
    options.datasets = options.datasets or [*cases.BENCHMARKS, *cases.GENERATED]
    if unknown := set(options.models) - set(reference.REFERENCES):
        parser.error(
            f"--models: {min(unknown)} has no reference; choose from {', '.join(reference.REFERENCES)}"
        )
    print(f"torch {torch.__version__} on {hardware}; the reference scatters with {reference.SCATTER}")
    if "steps" in options.parts:
        steps(options.models, options.datasets, options.device, options.seconds, options.precision)
    if "growth" in options.parts:
        growth(options.models, options.device, options.seconds)
    if "commands" in options.parts:
        commands(options.device)
    if "precision" in options.parts:
        precisions(options.device)
    if "libraries" in options.parts:
        beside_libraries(options.datasets, options.device, options.seconds)


if __name__ == "__main__":
    main()
