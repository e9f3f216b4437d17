"""Learn from the unlabelled nodes: under dropout, the model should give what it gives without."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from hypercli.additions.base import Addition
from hypercli.data.arrays import UNKNOWN
from hypercli.data.targets import NodeClasses
from hypercli.engine.assembly import Hook
from hypercli.engine.loaders import Batch
from hypercli.engine.optimiser import Optimiser
from hypercli.nn.base import Output
from hypercli.settings import Settings

SHARPENING = 2.0
WARM_UP_STEPS = 20  # before which the model's own predictions are not worth learning


class Consistency(Addition, Hook):
    """The targets are the last validation's predictions for all but the training nodes."""

    class Config(Settings):
        consistency: float = Field(
            0.0,
            ge=0,
            le=1e6,
            description="The weight of a loss that asks the unlabelled nodes to get the same prediction "
            "with and without dropout; 0 turns it off.",
        )

    tasks = (NodeClasses.task,)
    needs_all_nodes = training_only = True
    works_on_samples = False

    def start(self, batch: Batch, optimiser: Optimiser) -> None:
        assert batch.shown is not None
        train_labels, num_classes, self.steps = batch.shown, self.num_outputs, optimiser.count
        is_unlabelled = train_labels == UNKNOWN
        self.weights = (is_unlabelled / is_unlabelled.sum())[:, None]
        self.class_shares = (
            train_labels[~is_unlabelled].bincount(minlength=num_classes) / (~is_unlabelled).sum()
        )
        self.targets = torch.zeros(len(train_labels), num_classes, device=train_labels.device)

    def outputs(self, output: Output, batch: Batch) -> Output:
        if not self.training:
            self.remember(output.logits.float())
            return output
        return output._replace(
            penalty=output.penalty + self.config.consistency * self.loss(output.logits.float())
        )

    def state(self) -> dict[str, Tensor]:
        return {"targets": self.targets}

    def remember(self, logits: Tensor) -> None:
        """Sharpened, and tilted to the class shares of the training nodes so that no class takes over."""
        sharp = (SHARPENING * logits).softmax(1)
        tilted = sharp * (self.class_shares / sharp.mean(0).clamp(min=1e-12))
        self.targets.copy_(F.normalize(tilted, p=1) * self.weights)

    def loss(self, logits: Tensor) -> Tensor:
        return -(self.targets * logits.log_softmax(1)).sum() * (self.steps >= WARM_UP_STEPS)
