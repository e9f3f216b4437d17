"""Refuse work that cannot fit in memory before it starts."""

from pathlib import Path

import psutil
import torch

from hypercli.errors import TrainingError
from hypercli.models import MODELS
from hypercli.training.classifier import Classifier, Problem
from hypercli.training.config import Config

# Weights, gradients, Adam's two moments, the best checkpoint and its successor.
COPIES_OF_WEIGHTS = 6
BYTES_PER_INCIDENCE = 64
BYTES_PER_NUMBER = 4.4  # float32, and what the allocator wastes
FIXED_BYTES = 250e6  # libraries that load on the first step
MIN_SUGGESTED_WIDTH = 8


def estimate_bytes(problem: Problem, config: Config, classes: int) -> float:
    """The peak of a training step in float32, beyond the data that is already loaded."""
    graph, dense_features = problem.graph, problem.width - problem.sparse.shape[1]
    with torch.device("meta"):
        model = Classifier(config, problem.width, classes)
    per_node = 3 * dense_features + 4 * classes + (4 * model.known_labels.width if model.known_labels else 0)
    numbers = (
        MODELS[config.model].activations(config, graph.num_nodes, graph.num_edges, graph.num_incidences)
        + graph.num_nodes * per_node
        + graph.num_edges * 2 * classes
        + COPIES_OF_WEIGHTS * sum(parameter.numel() for parameter in model.parameters())
    )
    return (
        FIXED_BYTES
        + BYTES_PER_NUMBER * numbers
        + BYTES_PER_INCIDENCE * (graph.num_incidences + problem.sparse.nnz)
    )


def available_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    available = psutil.virtual_memory().available
    container_limit = Path("/sys/fs/cgroup/memory.max")
    if container_limit.is_file() and (limit := container_limit.read_text().strip()).isdigit():
        available = min(available, int(limit) - psutil.Process().memory_info().rss)
    return available


def require_memory(problem: Problem, classes: int) -> None:
    config, device = problem.config, problem.runtime.device

    def needed(changes: dict[str, int]) -> float:
        return estimate_bytes(problem, config.model_copy(update=changes), classes)

    available = available_bytes(device)
    if needed({}) <= available:
        return
    remedy = (
        "No narrower or shallower model would fit: use fewer rows, columns or classes, or a larger machine."
    )
    for changes in _smaller_settings(config):
        if needed(changes) <= available:
            options = " ".join(f"--set {key}={value}" for key, value in changes.items())
            remedy = f"With {options} it would need about {needed(changes) / 1e9:.1f} GB."
            break
    raise TrainingError(
        f"Training needs about {needed({}) / 1e9:,.1f} GB of memory on {device}, "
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
