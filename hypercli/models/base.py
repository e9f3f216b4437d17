"""What every model takes and returns."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import torch.nn.functional as F
from pydantic import BaseModel, ConfigDict, Field, model_validator
from torch import Tensor, nn

from hypercli.ops import Affine, Incidence, affine, spmm


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LayeredSettings(Settings):
    layers: int = Field(2, ge=1, le=256)
    hidden: int = Field(64, ge=1, le=2**20)
    dropout: float = Field(0.5, ge=0, lt=1)


class AttentionSettings(LayeredSettings):
    heads: int = Field(8, ge=1)

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        return self


class Features(NamedTuple):
    """Node features whose first columns are sparse, as word counts and categories are."""

    dense: Tensor  # [N, dense columns]
    pattern: Incidence | None = None  # [N, sparse columns]
    values: Tensor | None = None  # [entries, 1]
    evidence: Tensor | None = None  # [L, 1] in the order of H.T: the log-odds that a member belongs

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (self.pattern.shape[1] if self.pattern else 0)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Features":
        """`change` must keep zeros zero."""
        return self._replace(
            dense=change(self.dense), values=None if self.values is None else change(self.values)
        )


class Output(NamedTuple):
    logits: Tensor  # [N, classes]
    embeddings: Tensor  # [N, hidden]
    penalty: Tensor | float = 0.0  # added to the cross-entropy in training
    states: tuple[Tensor, ...] = ()  # the nodes after each layer, from the models that report them


class Model(nn.Module):
    """A node classifier: `forward(x, H, nodes=None)` gives an `Output`, where H has a row per node.

    With `nodes`, the output has only their rows, which spares the last layer the work on all others.
    """

    Config: ClassVar[type[Settings]]

    def __init__(self, num_features: int, num_classes: int, config: Any):
        super().__init__()

    def explain(self, x: Tensor | Features, H: Incidence) -> dict[str, Tensor]:
        """What the model decides on the way: per node, or per incidence in the order of `H.T`."""
        return {}


def only(rows: Tensor | None, z: Tensor) -> Tensor:
    """These distinct rows of z, or all of them."""
    return z if rows is None else z.index_select(0, rows)


class InputLinear(nn.Linear):
    """A linear layer that leaves sparse features sparse."""

    def affine(self, x: Tensor | Features) -> Affine:
        dense, pattern, values, _ = Features(x) if isinstance(x, Tensor) else x
        if pattern is None or values is None:
            return affine(self, dense)
        sparse_weight, dense_weight = self.weight.split([pattern.shape[1], dense.shape[1]], dim=1)
        product = spmm(pattern, sparse_weight.T, values)
        return Affine(product + F.linear(dense, dense_weight) if dense.shape[1] else product, self.bias)
