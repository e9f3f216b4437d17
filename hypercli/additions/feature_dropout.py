"""Dropout on the features themselves."""

from pydantic import Field

from hypercli.additions.base import Addition
from hypercli.engine.assembly import Hook
from hypercli.engine.loaders import Batch
from hypercli.ops import Dropout
from hypercli.settings import Settings


class FeatureDropout(Addition, Hook):
    class Config(Settings):
        feature_dropout: float = Field(0.0, ge=0, lt=1, description="The dropout rate of the input features.")

    training_only = True

    def __init__(self, config: Config, num_outputs: int):
        super().__init__(config, num_outputs)
        self.dropout = Dropout(config.feature_dropout)

    def inputs(self, batch: Batch) -> Batch:
        return batch._replace(x=batch.x.map(self.dropout))
