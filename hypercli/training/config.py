"""A run's settings: those of training, beside those of its model, in one flat mapping."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal

from pydantic import Field, ValidationError, create_model, field_validator

from hypercli.data.splits import parse_shares
from hypercli.errors import InputError, suggestion
from hypercli.models import MODELS
from hypercli.models.base import Settings


class Config(Settings):
    model: str
    split: str = "70/15/15"
    noise: float | None = Field(None, ge=0, le=1e6)
    feature_dim: int | None = Field(None, ge=1, le=100_000)  # of noisy features; None is one per class
    self_loops: bool = False  # a one-member hyperedge for every node
    structure_features: bool = False
    label_input: float = Field(0.0, ge=0, lt=1)  # the share of training labels shown in a step
    screen: float = Field(0.0, ge=0)  # how many columns of pure noise may pass; 0 keeps all columns
    relevance: float = Field(0.0, ge=0, le=2)  # the power of its F statistic that weighs a column
    root_features: bool = False
    feature_dropout: float = Field(0.0, ge=0, lt=1)
    smoothing: float = Field(0.0, ge=0, lt=1)  # the neighbours' share in a node's logits
    consistency: float = Field(0.0, ge=0, le=1e6)
    averaging: float = Field(0.0, ge=0, lt=1)  # the decay of a moving average of the weights
    lr: float = Field(0.001, gt=0, le=1e30)
    weight_decay: float = Field(0.0, ge=0, le=1e30)
    batch_size: int = Field(64, ge=1)  # of whole hypergraphs; nodes train all at once
    epochs: int = Field(500, ge=1)
    validate_every: int = Field(1, ge=1)
    patience: int = Field(0, ge=0)  # validations without a gain; 0 never stops early
    seed: int = Field(0, ge=0, lt=2**32)
    runs: int = Field(1, ge=1, le=10_000)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @field_validator("split")
    @classmethod
    def _canonical_split(cls, split: str) -> str:
        return "/".join(f"{100 * share:g}" for share in parse_shares(split))


@cache
def config_class(model: str) -> type[Config]:
    if model not in MODELS:
        raise InputError(f"Unknown model {model!r}. {suggestion(model, MODELS)}")
    return create_model(f"{model}_config", __base__=(MODELS[model].Config, Config))  # type: ignore[arg-type]


def require_known_keys(model: str, where: str, keys: Iterable[str]) -> None:
    known = config_class(model).model_fields
    for key in keys:
        if key not in known:
            raise InputError(f"{where}: {model} has no setting {key!r}. {suggestion(str(key), known)}")


def build_config(model: str, layers: Mapping[str, Mapping[str, Any]]) -> Config:
    """Validate settings given as {where they come from: values}. A later layer wins."""
    schema = config_class(model)
    values, origin = {"model": model}, {}
    for where, layer in layers.items():
        require_known_keys(model, where, layer)
        for key, value in layer.items():
            if key == "model" and value != model:
                raise InputError(
                    f"{where} is for the model {value!r}, not {model!r}. Train that model instead."
                )
            if isinstance(value, bool) and schema.model_fields[key].annotation is not bool:
                raise InputError(f"{where}: {key} takes a value, not {str(value).lower()}.")
            values[key], origin[key] = value, where
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not problem["loc"]:
            raise InputError(f"Impossible settings: {reason}. Change one of them.") from None
        key = str(problem["loc"][0])
        raise InputError(f"{origin[key]}: {key} cannot be {values[key]!r}: {reason}.") from None
