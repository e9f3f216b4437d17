"""Train one seed, and keep the weights with the best validation accuracy."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hypercli.data.hypergraph import UNKNOWN, Integers
from hypercli.errors import TrainingError
from hypercli.training.classifier import Classifier, Inputs
from hypercli.training.config import Config
from hypercli.training.devices import Runtime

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
    ):
        self.model, self.inputs, self.config, self.runtime = model, inputs, config, runtime
        self.train_labels = inputs.labels(train)
        self.train_nodes, self.val_nodes = (inputs.labels(np.flatnonzero(y != UNKNOWN)) for y in (train, val))
        self.val_targets = inputs.labels(val[val != UNKNOWN])
        if model.known_labels:
            model.known_labels.calibrate(self.train_labels, inputs.H)
        self.optimizer = torch.optim.Adam(
            _parameter_groups(model, config.weight_decay),
            config.lr,
            fused=True,
            capturable=runtime.cuda_graph,
        )

    def train(self) -> Tensor:
        self.model.train()
        shown = scored = self.train_labels
        if self.config.label_input:
            # A node is either shown or scored: otherwise the model would learn to copy its input.
            share = self.config.label_input * (torch.rand((), device=shown.device) >= STEPS_WITHOUT_LABELS)
            is_shown = torch.rand(len(shown), device=shown.device) < share
            shown, scored = shown.masked_fill(~is_shown, UNKNOWN), scored.masked_fill(is_shown, UNKNOWN)
        self.optimizer.zero_grad()
        with self.runtime.autocast(self.config.precision):
            output = self.model(self.inputs, shown, self.train_nodes)
        targets = scored.index_select(0, self.train_nodes)
        errors = F.cross_entropy(output.logits.float(), targets, ignore_index=UNKNOWN, reduction="none")
        loss = errors.sum() / (targets != UNKNOWN).sum().clamp(min=1) + output.penalty
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    @torch.no_grad()
    def validate(self) -> Tensor:
        """The validation loss and the number of correct nodes."""
        self.model.eval()
        with self.runtime.autocast(self.config.precision):
            logits = self.model(self.inputs, self.train_labels, self.val_nodes).logits.float()
        loss = F.cross_entropy(logits, self.val_targets, reduction="none").mean()
        return torch.stack([loss, (logits.argmax(1) == self.val_targets).sum().float()])


def fit(steps: Steps, on_check: Callable[[Check], None], should_stop: Callable[[], bool]) -> Fit:
    """Of two checkpoints with the same validation accuracy, the one with the lower loss is kept."""
    config = steps.config
    train, validate = steps.runtime.repeated(steps.train), steps.runtime.repeated(steps.validate)
    curve: list[Check] = []
    best, weights, checks_without_gain = Check(0, math.inf, math.inf, -1), {}, 0
    start = time.perf_counter()
    for epoch in range(1, config.epochs + 1):
        loss = train()
        interrupted = should_stop()
        if epoch % config.validate_every and epoch < config.epochs and not interrupted:
            continue
        val_loss, correct = validate().tolist()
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
            best, weights = check, {name: value.clone() for name, value in steps.model.state_dict().items()}
        if interrupted or 0 < config.patience <= checks_without_gain:
            break
    return Fit(weights, curve, best.epoch, time.perf_counter() - start, interrupted)


def _parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, object]]:
    """A module opts out of weight decay with `weight_decay = False`."""
    exempt = {
        id(parameter)
        for module in model.modules()
        if not getattr(module, "weight_decay", True)
        for parameter in module.parameters()
    }
    return [
        {"params": [p for p in model.parameters() if id(p) not in exempt], "weight_decay": weight_decay},
        {"params": [p for p in model.parameters() if id(p) in exempt], "weight_decay": 0.0},
    ]
