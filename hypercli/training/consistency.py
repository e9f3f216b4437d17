"""Learn from the unlabelled nodes: under dropout, the model should give what it gives without."""

import torch
import torch.nn.functional as F
from torch import Tensor

from hypercli.data.hypergraph import UNKNOWN

SHARPENING = 2.0
WARM_UP_STEPS = 20  # before which the model's own predictions are not worth learning


class Consistency:
    """The targets are the last validation's predictions for all but the training nodes."""

    def __init__(self, train_labels: Tensor, num_classes: int):
        is_unlabelled = train_labels == UNKNOWN
        self.weights = (is_unlabelled / is_unlabelled.sum())[:, None]
        self.class_shares = (
            train_labels[~is_unlabelled].bincount(minlength=num_classes) / (~is_unlabelled).sum()
        )
        self.targets = torch.zeros(len(train_labels), num_classes, device=train_labels.device)

    def remember(self, logits: Tensor) -> None:
        """Sharpened, and tilted to the class shares of the training nodes so that no class takes over."""
        sharp = (SHARPENING * logits).softmax(1)
        tilted = sharp * (self.class_shares / sharp.mean(0).clamp(min=1e-12))
        self.targets.copy_(F.normalize(tilted, p=1) * self.weights)

    def loss(self, logits: Tensor, step: Tensor) -> Tensor:
        return -(self.targets * logits.log_softmax(1)).sum() * (step >= WARM_UP_STEPS)
