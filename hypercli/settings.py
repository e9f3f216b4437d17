"""Settings, as flat mappings that are checked against a schema."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from hypercli.data.splits import parse_shares
from hypercli.errors import InputError, suggestion

Validated = TypeVar("Validated", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RunSettings(Settings):
    """What every run has. A predictor's settings add to these."""

    model: str = Field(description="The name of the model.")
    split: str = Field(
        "70/15/15",
        description="The percentages of the labelled nodes that are used for training, validation and "
        "testing.",
    )
    noise: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="The standard deviation of the noise in the features that are generated for a benchmark "
        "without any.",
    )
    feature_dim: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="The number of generated feature columns for such a benchmark; null gives one per class.",
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**32,
        description="The first random seed, which decides the split and the initial weights.",
    )
    runs: int = Field(
        1, ge=1, le=10_000, description="The number of seeds to train, counting up from `seed`."
    )
    metric: Literal["auto", "accuracy", "macro-f1", "auc", "log-loss", "ap", "mae", "rmse"] = Field(
        "auto",
        description="The score that chooses the best model on the validation nodes and heads the results.",
    )
    match_unlabelled: bool = Field(
        False, description="Whether to correct for differences between the labelled and the unlabelled nodes."
    )

    @field_validator("split")
    @classmethod
    def _canonical_split(cls, split: str) -> str:
        return "/".join(f"{100 * share:g}" for share in parse_shares(split))


def spelt(value: Any) -> str:
    """As `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value)


def require_known_keys(schema: type[Settings], owner: str, where: str, keys: Iterable[str]) -> None:
    for key in keys:
        if key not in schema.model_fields:
            hint = suggestion(str(key), schema.model_fields)
            if key in ("epochs", "precision", "hidden", "layers"):
                hint = "It is a network's: name one as the model, such as healhgnn."
            raise InputError(f"{where}: {owner} has no setting {key!r}. {hint}")


def validated(schema: type[Validated], owner: str, layers: Mapping[str, Mapping[str, Any]]) -> Validated:
    """Settings given as {where they come from: values}. A later layer wins."""
    values, origin = {}, {}
    for where, layer in layers.items():
        require_known_keys(schema, owner, where, layer)
        for key, value in layer.items():
            if isinstance(value, bool) and schema.model_fields[key].annotation not in (bool, Any):
                raise InputError(f"{where}: {key} takes a value, not {str(value).lower()}.")
            values[key], origin[key] = value, where
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not problem["loc"]:
            raise InputError(f"Impossible settings: {reason}. Change one of them.") from None
        if (key := str(problem["loc"][0])) not in values:
            raise InputError(f"{owner} has no default for {key}. Give it with --set {key}=VALUE.") from None
        raise InputError(f"{origin[key]}: {key} cannot be {values[key]!r}: {reason}.") from None
