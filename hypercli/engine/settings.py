"""The settings with which any network is trained."""

from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from hypercli.settings import RunSettings

MAX_FANOUT = 1_000_000
DEFAULT_FANOUT = 10


class TrainingSettings(RunSettings):
    optimiser: Literal["adam", "adamw"] = Field(
        "adam", description="The optimiser; adamw applies the weight decay apart from the gradient."
    )
    lr: float = Field(0.001, gt=0, le=1e30, description="The learning rate.")
    schedule: Literal["constant", "cosine"] = Field(
        "constant", description="How the learning rate changes; cosine lowers it to 0 over `epochs`."
    )
    weight_decay: float = Field(
        0.0, ge=0, le=1e30, description="The strength of the penalty on large weights."
    )
    clip_norm: float = Field(
        0.0, ge=0, le=1e30, description="The norm to which a larger gradient is scaled down; 0 never clips."
    )
    batch_size: int = Field(
        64,
        ge=1,
        description="The number of whole hypergraphs in a step, or of scored nodes in a sampled step, where "
        "automatic sampling replaces the default by 512.",
    )
    fanout: int | str = Field(
        "auto",
        description="The most hyperedges of a node, and members of a hyperedge, that sampled training "
        "draws; all sets no limit, full-batch never samples, and auto samples 10 only where the "
        "data is too large.",
    )
    epoch_size: int = Field(
        4096, ge=1, description="The most training nodes in one epoch of sampled training."
    )
    epochs: int = Field(500, ge=1, description="The most epochs to train for.")
    validate_every: int = Field(1, ge=1, description="The number of epochs between two validations.")
    patience: int = Field(
        0,
        ge=0,
        description="The number of validations without a better score after which training stops; 0 never "
        "stops early.",
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto",
        description="The number format of the computation; auto takes bfloat16 where the hardware supports "
        "it.",
    )

    @field_validator("fanout", mode="before")
    @classmethod
    def _known_fanout(cls, value: object) -> int | str:
        if (text := str(value)) in ("auto", "all", "full-batch"):
            return text
        if not (text.isdecimal() and 0 < int(text) <= MAX_FANOUT):
            raise ValueError(f"it should be a whole number from 1 to {MAX_FANOUT:,}, all, auto or full-batch")
        return int(text)


class Sampling(NamedTuple):
    batch_size: int  # over all ranks
    fanout: int | None  # None is no limit
    hops: int
    epoch_size: int
    all_nodes: bool = False  # whether a hook needs the outputs of all nodes in a sample

    def most_entries(self) -> float:
        """In a batch. Each brings at most one node or hyperedge with it."""
        if self.fanout is None:
            return float("inf")
        return self.batch_size * self.fanout * (min(self.hops, 1) + max(self.hops - 1, 0) * self.fanout)
