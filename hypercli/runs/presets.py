"""From a preset and overrides to the settings of a run on some data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hypercli.data.dataset import Dataset
from hypercli.data.protocol import Protocol
from hypercli.data.size import is_large
from hypercli.data.targets import NodeTargets
from hypercli.datasets.published import paper_protocols
from hypercli.engine.settings import DEFAULT_FANOUT
from hypercli.errors import InputError, quoted, suggestion
from hypercli.io.reading import read_text, reading
from hypercli.predictors import build_config, predictor_class
from hypercli.settings import RunSettings
from hypercli.shipped import PRESETS, preset_names
from hypercli.tasks import TASKS

ANY_DATASET = "any"
PROTOCOL = "The protocol"
LARGE = PRESETS / "large.yaml"
PAPER_PRESETS = ("paper", "tuned")  # those that are set beside a paper's tables


def resolve_config(
    model: str,
    dataset: Dataset,
    preset: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    origin: str = "The options",
    from_file: bool = False,
) -> RunSettings:
    """The dataset's protocol, then a shipped preset, a preset file and the overrides. A later one wins."""
    layers, overrides = preset_layers(model, dataset, preset), dict(overrides or {})
    if dataset.protocol.split is None and "split" in overrides:
        raise InputError(f"{dataset.name} has a fixed split. Leave out --split.")
    if dataset.split is not None and "split" in overrides:
        raise InputError(
            f"{dataset.name} has a split column. Leave out --split, or add --ignore-column split."
        )
    config = build_config(model, layers | {origin: overrides})
    # Stored presets and studies name a batch size, which nodes ignored: only an option asks for samples.
    is_asked = not from_file and "batch_size" in overrides
    if is_asked and isinstance(dataset.targets, NodeTargets) and getattr(config, "fanout", None) == "auto":
        config = config.model_copy(update={"fanout": DEFAULT_FANOUT})
    predictor_class(model).require_usable(config, dataset)
    return _with_noise(config, dataset, layers[PROTOCOL].get("noise"))


def preset_layers(model: str, dataset: Dataset, preset: str | Path | None) -> dict[str, dict[str, Any]]:
    """What the protocol and each preset set, by where it comes from.

    A preset file changes only the keys that it names, in the preset that would apply without it.
    """
    kind, names = predictor_class(model), preset_names(model)
    is_named = isinstance(preset, str) and preset in names
    if not (preset is None or is_named or Path(preset).is_file()):
        raise InputError(f"{str(preset)!r} is no preset or file. {suggestion(str(preset), names)}")

    def shared(values: dict[str, Any]) -> dict[str, Any]:
        """Of a preset that serves all models, each takes what applies to it."""
        return {key: value for key, value in values.items() if key in kind.shared_settings()}

    shipped = _shipped_or_default(model, str(preset) if is_named else None, dataset)
    protocol, values = _protocol(model, shipped.parent.name, dataset), read_preset(shipped)
    if not (is_named or protocol.labels_as_input):
        # `default` is made for a user's data. Unasked, it gets only what the benchmark's other models get.
        values = {key: value for key, value in values.items() if key not in kind.settings_for_users_data()}
    layers = {
        PROTOCOL: protocol.settings(),
        str(shipped): shared(values) if shipped.parent == PRESETS else values,
    }
    has_nodes = isinstance(dataset.targets, NodeTargets)
    if has_nodes and is_large(dataset.hypergraph) and shipped.parent.name not in PAPER_PRESETS:
        layers[str(LARGE)] = shared(read_preset(LARGE))
    if not (preset is None or is_named):
        layers[str(preset)] = read_preset(Path(preset))
    return layers


def read_preset(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with reading(path, "YAML", "Write `key: value`, and indent with blanks, not tabs."):
        values = yaml.safe_load(text)
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise InputError(f"{path} is no preset or other list of settings. Write one `key: value` per line.")
    _require_distinct_keys(path, yaml.compose(text, yaml.SafeLoader), set())
    return values


def _require_distinct_keys(path: Path, node: Any, visited: set[int]) -> None:
    if isinstance(node, yaml.ScalarNode) or id(node) in visited:  # an alias repeats a node
        return
    visited.add(id(node))
    seen = set()
    for key, value in (
        node.value if isinstance(node, yaml.MappingNode) else ((None, item) for item in node.value)
    ):
        if key and key.value in seen:
            raise InputError(f"{path}, line {key.start_mark.line + 1}: {key.value!r} is set twice. Keep one.")
        seen.add(key and key.value)
        _require_distinct_keys(path, value, visited)


def _shipped_or_default(model: str, preset: str | None, dataset: Dataset) -> Path:
    of_task = TASKS[dataset.targets.task].preset
    if of_task and preset in (None, "default"):
        return PRESETS / of_task
    if preset in (None, "default"):
        paper = None if preset else _shipped(model, "paper", dataset)
        return paper or _shipped(model, "default", dataset) or PRESETS / "default.yaml"
    assert preset is not None
    if of_task or not (found := _shipped(model, preset, dataset)):
        covered = sorted(file.stem for file in (PRESETS / model / preset).iterdir())
        has_any = "real-features" in covered
        raise InputError(
            f"{model} has no {preset!r} preset for {dataset.name}, only for "
            f"{'the benchmarks of node classification' if has_any else quoted(covered, most=30)}. "
            "Use --preset default."
        )
    return found


def _shipped(model: str, preset: str, dataset: Dataset) -> Path | None:
    kind = dataset.origin.benchmark and (
        "noisy-features" if dataset.protocol.noise is not None else "real-features"
    )
    files = (
        PRESETS / model / preset / f"{name}.yaml"
        for name in (dataset.origin.benchmark, kind, ANY_DATASET)
        if name
    )
    return next((file for file in files if file.is_file()), None)


def _protocol(model: str, preset: str, dataset: Dataset) -> Protocol:
    """The dataset's, unless the preset stands for a paper that reports on it only under another."""
    own = dataset.protocol
    published = paper_protocols(model, dataset) if preset in PAPER_PRESETS else []
    return own if own in published or not published else published[0]


def _with_noise(config: RunSettings, dataset: Dataset, usual: float | None) -> RunSettings:
    if usual is not None:
        noise = usual if config.noise is None else config.noise
        return config.model_copy(
            update={"noise": noise, "feature_dim": config.feature_dim or len(dataset.classes)}
        )
    if config.noise is not None or config.feature_dim is not None:
        why = (
            "has real features"
            if dataset.origin.benchmark
            else "is your own data, whose test labels they would leak"
        )
        raise InputError(
            f"--noise and feature_dim make features from the labels, and {dataset.name} {why}. "
            "Leave them out, in a preset file too."
        )
    return config
