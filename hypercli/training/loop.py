"""Train one seed, and keep the weights with the best validation accuracy."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hypercli.data.hypergraph import UNKNOWN, Integers
from hypercli.errors import TrainingError
from hypercli.models.base import only
from hypercli.ops import Noise, uniform
from hypercli.training.classifier import Classifier, Inputs
from hypercli.training.config import Config
from hypercli.training.consistency import Consistency
from hypercli.training.devices import Runtime
from hypercli.training.optimiser import Optimiser, copy_all
from hypercli.training.side_by_side import Job

# So that a model with label input also works on a hypergraph in which no label is known.
STEPS_WITHOUT_LABELS = 0.1


class Check(NamedTuple):
    """A row of the learning curve."""

    epoch: int
    loss: float
    val_loss: float
    val_accuracy: float


@dataclass(frozen=True)
class Fit:
    weights: dict[str, Tensor]
    curve: list[Check]
    best_epoch: int
    seconds: float
    interrupted: bool


class Steps:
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
        self.model, self.inputs, self.config, self.runtime = model, inputs, config, runtime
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
            logits = self.model.network(self.val_features, self.inputs.H, nodes).logits.float()
        if self.consistency:
            self.consistency.remember(logits)
            logits = only(self.val_nodes, logits)
        loss = F.cross_entropy(logits, self.val_targets, reduction="none").mean()
        return torch.stack([loss, (logits.argmax(1) == self.val_targets).sum().float()])


def fit(steps: Steps, on_check: Callable[[Check], None], should_stop: Callable[[], bool]) -> Job[Fit]:
    """Of two checkpoints with the same validation accuracy, the one with the lower loss is kept."""
    config = steps.config
    train, validate = steps.runtime.repeated(steps.train, steps.validate)
    curve: list[Check] = []
    best, checks_without_gain, live = Check(0, math.inf, math.inf, -1), 0, steps.optimiser.checkpoint()
    weights = {name: torch.empty_like(tensor) for name, tensor in live.items()}
    seconds, start = 0.0, time.perf_counter()
    for epoch in range(1, config.epochs + 1):
        loss = train()
        interrupted = should_stop()
        if epoch % config.validate_every and epoch < config.epochs and not interrupted:
            continue
        scores = validate()
        seconds += time.perf_counter() - start
        yield  # other runs may take their turn, on their own clocks
        start = time.perf_counter()
        val_loss, correct = scores.tolist()
        check = Check(epoch, loss.item(), val_loss, 100 * correct / len(steps.val_nodes))
        if not math.isfinite(check.loss + check.val_loss):
            raise TrainingError(
                f"Training diverged at epoch {epoch}: the loss is not finite. "
                f"Lower the learning rate, as with --set lr={min(config.lr / 10, 0.001):g}."
            )
        curve.append(check)
        on_check(check)
        checks_without_gain = 0 if check.val_accuracy > best.val_accuracy else checks_without_gain + 1
        if (check.val_accuracy, -check.val_loss) > (best.val_accuracy, -best.val_loss):
            best = check
            copy_all(weights, live)
        if interrupted or 0 < config.patience <= checks_without_gain:
            break
    return Fit(weights, curve, best.epoch, seconds + time.perf_counter() - start, interrupted)
