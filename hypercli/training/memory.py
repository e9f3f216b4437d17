"""Fit a run into memory: recompute where that is needed, and refuse what cannot fit before it starts."""

from dataclasses import replace
from pathlib import Path

import psutil
import torch

from hypercli.errors import TrainingError
from hypercli.training.classifier import Problem
from hypercli.training.config import Config
from hypercli.training.devices import Runtime
from hypercli.training.footprint import peak_bytes, rough_bound, weight_bytes

MIN_SUGGESTED_WIDTH = 8
FRAGMENTATION = 2  # what a heap that is never trimmed may grow to, as a multiple of the need
MAX_RUNS_AT_ONCE = 10
SIDE_BY_SIDE_BYTES = 8e9  # a step that is large fills a GPU by itself


def available_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    available = psutil.virtual_memory().available
    container_limit = Path("/sys/fs/cgroup/memory.max")
    if container_limit.is_file() and (limit := container_limit.read_text().strip()).isdigit():
        available = min(available, int(limit) - psutil.Process().memory_info().rss)
    return available


def plan_runtime(problem: Problem, classes: int) -> Runtime:
    """How to train on this problem. What depends on the free memory changes no result."""
    config, runtime = problem.config, problem.runtime.for_training(problem.work, problem.config.epochs)
    available = available_bytes(runtime.device)
    side_by_side = runtime.cuda_graph and config.runs > 1
    on_cpu = runtime.device.type == "cpu"
    if not side_by_side and FRAGMENTATION * rough_bound(problem, classes) <= available:
        return replace(runtime, keep_memory=on_cpu)

    def needed(config: Config, recompute: bool) -> float:
        if (weights := weight_bytes(problem, config, classes)) > available:
            return weights
        return peak_bytes(problem, config, classes, replace(runtime, recompute=recompute))

    if (plain := needed(config, False)) <= available:
        # While a run warms up and captures, it holds its activations twice.
        fitting = int(min(available, SIDE_BY_SIDE_BYTES) / (2 * plain)) if side_by_side else 1
        at_once = max(min(fitting, MAX_RUNS_AT_ONCE, config.runs), 1)
        return replace(
            runtime, runs_at_once=at_once, keep_memory=on_cpu and FRAGMENTATION * plain <= available
        )
    if (least := needed(config, True)) <= available:
        return replace(runtime, recompute=True)

    remedy = (
        "No narrower or shallower model would fit: use fewer rows, columns or classes, or a larger machine."
    )
    for changes in _smaller_settings(config):
        if (smaller := needed(config.model_copy(update=changes), True)) <= available:
            options = " ".join(f"--set {key}={value}" for key, value in changes.items())
            remedy = f"With {options} it would need about {smaller / 1e9:.1f} GB."
            break
    raise TrainingError(
        f"Training needs about {least / 1e9:,.1f} GB of memory on {runtime.device}, "
        f"and {available / 1e9:,.1f} GB is free. {remedy}"
    )


def _smaller_settings(config: Config) -> list[dict[str, int]]:
    """Powers of two down to 64 at full depth, then one layer at every width."""
    now = config.model_dump()
    widths = [
        2**power for power in range(now["hidden"].bit_length() - 1, 0, -1) if 2**power >= MIN_SUGGESTED_WIDTH
    ]
    sizes = [(width, now["layers"]) for width in widths if width >= 64] + [
        (width, 1) for width in widths if width <= 64
    ]
    candidates = []
    for width, layers in sizes:
        settings = {"hidden": width, "layers": layers}
        if "heads" in now and (width % now["heads"] or width < 8 * now["heads"]):
            settings["heads"] = max(width // 16, 1)
        candidates.append({key: value for key, value in settings.items() if value != now[key]})
    return candidates
