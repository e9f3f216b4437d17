"""An epoch of node classification: one full-batch step, and its validation."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hypercli.data.hypergraph import UNKNOWN, Integers
from hypercli.models.base import only
from hypercli.ops import Noise, uniform
from hypercli.training.classifier import Classifier, Inputs
from hypercli.training.config import Config
from hypercli.training.consistency import Consistency
from hypercli.training.devices import Runtime
from hypercli.training.optimiser import Optimiser

# So that a model with label input also works on a hypergraph in which no label is known.
STEPS_WITHOUT_LABELS = 0.1


class NodeSteps:
    """The training step and the validation. Neither waits for the device, so both can be captured.

    They are given the training and validation labels only, UNKNOWN elsewhere.
    """

    def __init__(
        self,
        model: Classifier,
        inputs: Inputs,
        train: Integers,
        val: Integers,
        config: Config,
        runtime: Runtime,
        seed: int,
    ):
        self.model, self.inputs, self.config, self.runtime, self.seed = model, inputs, config, runtime, seed
        self.train_labels = inputs.labels(train)
        self.train_nodes, self.val_nodes = (inputs.labels(np.flatnonzero(y != UNKNOWN)) for y in (train, val))
        self.val_targets = inputs.labels(val[val != UNKNOWN])
        model.calibrate(inputs, self.train_labels)
        self.consistency = Consistency(self.train_labels, model.num_classes) if config.consistency else None
        self.val_features = model.eval().features(inputs, self.train_labels)
        self.optimiser, self.noise = Optimiser(model, config), Noise(seed, runtime.device)

    def train(self) -> Tensor:
        self.model.train()
        with self.noise.next_step():
            shown, targets = self._shown_and_scored()
            with self.runtime.computing(self.config.precision):
                output = self.model(self.inputs, shown, None if self.consistency else self.train_nodes)
            logits = only(self.train_nodes if self.consistency else None, output.logits).float()
            errors = F.cross_entropy(logits, targets, ignore_index=UNKNOWN, reduction="none")
            loss = errors.sum() / (targets != UNKNOWN).sum().clamp(min=1) + output.penalty
            if self.consistency:
                loss = loss + self.config.consistency * self.consistency.loss(
                    output.logits.float(), self.optimiser.count
                )
            self.optimiser.step(loss)
        return loss.detach()

    def _shown_and_scored(self) -> tuple[Tensor, Tensor]:
        """The labels to show, per node, and those to score, per training node."""
        shown = scored = self.train_labels
        if self.config.label_input:
            # A node is either shown or scored: otherwise the model would learn to copy its input.
            share = self.config.label_input * (uniform(1, shown.device) >= STEPS_WITHOUT_LABELS)
            is_shown = uniform(len(shown), shown.device) < share
            shown, scored = shown.masked_fill(~is_shown, UNKNOWN), scored.masked_fill(is_shown, UNKNOWN)
        return shown, scored.index_select(0, self.train_nodes)

    @torch.no_grad()
    def validate(self) -> Tensor:
        """The validation loss and the number of correct nodes."""
        self.model.eval()
        nodes = None if self.consistency else self.val_nodes
        with self.optimiser.averaged(), self.runtime.computing(self.config.precision):
            logits = self.model.classify(self.val_features, self.inputs.H, nodes).logits.float()
        if self.consistency:
            self.consistency.remember(logits)
            logits = only(self.val_nodes, logits)
        loss = F.cross_entropy(logits, self.val_targets, reduction="none").mean()
        return torch.stack([loss, (logits.argmax(1) == self.val_targets).sum().float()])

    def merit(self, correct: float) -> float:
        return 100 * correct / len(self.val_nodes)

    def state(self) -> dict[str, Tensor]:
        targets = {"targets": self.consistency.targets} if self.consistency else {}
        return self.optimiser.state() | {"noise": self.noise.state} | targets
