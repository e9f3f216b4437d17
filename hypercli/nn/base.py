"""What every model takes and returns."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from hypercli.ops import Affine, Incidence, affine, spmm
from hypercli.settings import Settings

# Settings that several models share, each with a default of its own.
Layers = Annotated[int, Field(ge=1, le=256, description="The number of layers.")]
Hidden = Annotated[int, Field(ge=1, le=2**20, description="The width of the hidden states.")]
DropoutRate = Annotated[float, Field(ge=0, lt=1, description="The dropout rate of the hidden states.")]
Restart = Annotated[
    float, Field(ge=0, le=1, description="The share of the input embedding that each step mixes back in (α).")
]


class LayeredSettings(Settings):
    layers: Layers = 2
    hidden: Hidden = 64
    dropout: DropoutRate = 0.5


class AttentionSettings(LayeredSettings):
    heads: int = Field(8, ge=1, description="The number of attention heads, which must divide `hidden`.")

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

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (self.pattern.shape[1] if self.pattern else 0)

    def as_dense(self) -> Tensor:
        if self.pattern is None or self.values is None:
            return self.dense
        entries = self.pattern.rows, self.pattern.cols
        spread = self.values.new_zeros(self.pattern.shape).index_put_(entries, self.values[:, 0])
        return torch.cat([spread, self.dense], dim=1)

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


class Phase(NamedTuple):
    """A stretch of training without labels, whose loss takes the place of the task's.

    It has no weight decay, under which Adam would shrink to nothing whatever the loss does not reach.
    """

    share: float  # of the epochs
    loss: Callable[[Features, Incidence], Tensor]


class Explained(NamedTuple):
    """What the values of a model's `explain` are, in the words of a report."""

    title: str
    caption: str
    quantity: str  # each value lies between 0 and 1
    per_membership: bool  # in the order of `H.T`; or else per node


class Model(nn.Module):
    """A node classifier: `forward(x, H, nodes=None)` gives an `Output`, where H has a row per node.
    H may have weights.

    With `nodes`, the output has only their rows, which spares the last layer the work on all others.
    """

    Config: ClassVar[type[Settings]]
    explained: ClassVar[Explained | None] = None
    uses_hypergraph: ClassVar[bool] = True
    # It takes the keyword `edge_embedding`, [M, hidden], and adds that to its hyperedges' states.
    has_edge_states: ClassVar[bool] = False
    # Written on `ops`: it never waits for the device, so a step can be replayed and its memory planned.
    is_native: ClassVar[bool] = True

    def __init__(self, num_features: int, num_classes: int, config: Any):
        super().__init__()
        self.edge_width: int | None = config.hidden if self.has_edge_states else None

    def pretraining(self) -> Sequence[Phase]:
        """The phases with which training starts, in order. Their shares sum to less than 1."""
        return ()

    @classmethod
    def hops(cls, config: Any) -> int:
        """How far a node's output looks: to its hyperedges is one hop, and on to their members another."""
        return 2 * config.layers if cls.uses_hypergraph else 0

    def explain(self, x: Tensor | Features, H: Incidence, **extras: Tensor) -> dict[str, Tensor]:
        """What the model decides on the way, as `explained` describes it."""
        return {}


def only(rows: Tensor | None, z: Tensor) -> Tensor:
    """These distinct rows of z, or all of them."""
    return z if rows is None else z.index_select(0, rows)


def plus(z: Tensor, embedding: Tensor | None) -> Tensor:
    return z if embedding is None else z + embedding.to(z.dtype)


class InputLinear(nn.Linear):
    """A linear layer that leaves sparse features sparse."""

    def affine(self, x: Tensor | Features) -> Affine:
        dense, pattern, values = Features(x) if isinstance(x, Tensor) else x
        if pattern is None or values is None:
            return affine(self, dense)
        sparse_weight, dense_weight = self.weight.split([pattern.shape[1], dense.shape[1]], dim=1)
        product = spmm(pattern, sparse_weight.T, values)
        return Affine(product + F.linear(dense, dense_weight) if dense.shape[1] else product, self.bias)
