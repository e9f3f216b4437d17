"""A model's settings, with the values that `train` would give them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import pandas as pd

from hypercli.additions import ADDITIONS
from hypercli.data.hypergraph import Hypergraph
from hypercli.datasets.download import DownloadProgress
from hypercli.datasets.loading import Data, load
from hypercli.engine.settings import TrainingSettings
from hypercli.io.arrays import dataset_of
from hypercli.predictors import predictor_class
from hypercli.predictors.network import NetworkPredictor
from hypercli.registry import name_of
from hypercli.runs.presets import PROTOCOL, preset_layers, resolve_config
from hypercli.settings import RunSettings

GROUPS = ("model", "training", "additions", "run")


@dataclass(frozen=True)
class Setting:
    name: str
    group: str  # one of GROUPS
    value: Any  # what `train` uses unless it is told otherwise
    source: str  # of that value: "built in", "protocol", a preset's file, or "required" where there is none
    built_in: Any  # what applies where neither the protocol nor a preset names the setting
    choices: tuple[str, ...]
    description: str

    def text(self) -> str:
        if not self.choices:
            return self.description
        return f"{self.description} The choices are {', '.join(self.choices[:-1])} and {self.choices[-1]}."


class SettingList(list[Setting]):
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self), dtype=object).set_index("name")


def list_settings(
    model: str | type = "auto",
    data: Data | None = None,
    *,
    preset: str | Path | None = None,
    download_progress: DownloadProgress | None = None,
) -> SettingList:
    """The settings that `train` would use on `data` or, without that, on a user's tables of ordinary size."""
    kind = predictor_class(model := name_of(model))
    if data is None:
        dataset = replace(dataset_of(Hypergraph.from_lists([[0, 1]]), ["a", "b"]), name="your own data")
    else:
        dataset = load(data, features=False, progress=download_progress)
    fields = {name: field for name, field in kind.Config.model_fields.items() if name != "model"}
    built_in = {name: field.default for name, field in fields.items() if not field.is_required()}
    values, sources = dict(built_in), dict.fromkeys(built_in, "built in")
    for where, layer in preset_layers(model, dataset, preset).items():
        values |= layer
        sources |= dict.fromkeys(layer, "protocol" if where == PROTOCOL else where)
    if fields.keys() <= values.keys():  # a user's model may have arguments without a default
        values = resolve_config(model, dataset, preset).model_dump(mode="json")

    shared = {"run": RunSettings.model_fields.keys(), "additions": _settings_of_additions()}
    if issubclass(kind, NetworkPredictor):
        shared["training"] = TrainingSettings.model_fields.keys()
    settings = (
        Setting(
            name,
            next((group for group, names in shared.items() if name in names), "model"),
            values.get(name),
            sources.get(name, "required"),
            built_in.get(name),
            get_args(field.annotation) if get_origin(field.annotation) is Literal else (),
            field.description or "",
        )
        for name, field in fields.items()
    )
    return SettingList(sorted(settings, key=lambda setting: GROUPS.index(setting.group)))


def _settings_of_additions() -> Iterable[str]:
    return {name for kind in ADDITIONS.values() for name in kind.Config.model_fields}
