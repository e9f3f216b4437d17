"""Adam or AdamW on float32 weights, for a model that may compute with bfloat16 copies of them."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hypercli.engine.settings import TrainingSettings
from hypercli.errors import InputError


class Optimiser:
    """A module opts out of weight decay with `weight_decay = False`. Frozen parameters stay as they are.

    In bfloat16 the model's matrices are converted once per step, all in one call, where autocast would
    launch a kernel for each at each use. The update is torch.optim's function and not its class, which
    imports torch's compiler and would delay every command that trains.
    """

    def __init__(self, model: nn.Module, config: TrainingSettings, total_steps: int):
        self.model, self.config, self.total_steps = model, config, total_steps
        self.parameters = {name: each for name, each in model.named_parameters() if each.requires_grad}
        if not self.parameters:
            raise InputError(f"{config.model} has no parameter to train. Unfreeze one.")
        self.weights = {name: parameter.data for name, parameter in self.parameters.items()}
        self.moments = [{name: torch.zeros_like(w) for name, w in self.weights.items()} for _ in range(2)]
        self.counts = {name: w.new_zeros(()) for name, w in self.weights.items()}
        exempt = tuple(
            f"{name}."
            for name, module in model.named_modules()
            if getattr(module, "weight_decay", True) is False
        )
        self.groups: dict[float, list[str]] = {}
        for name in self.weights:
            self.groups.setdefault(0.0 if name.startswith(exempt) else config.weight_decay, []).append(name)

        linear = {f"{name}.weight" for name, module in model.named_modules() if isinstance(module, nn.Linear)}
        rounds = config.precision == "bfloat16"
        self.rounded: dict[str, Tensor] = {
            name: each for name, each in self.parameters.items() if rounds and name in linear
        }
        self.precise_grads = {name: torch.zeros_like(self.weights[name]) for name in self.rounded}
        for parameter in self.rounded.values():
            parameter.data = parameter.data.bfloat16()

    @property
    def count(self) -> Tensor:
        """The steps so far, on the device."""
        return next(iter(self.counts.values()))

    @torch.no_grad()
    def gradients(self, loss: Tensor) -> dict[str, Tensor]:
        found = torch.autograd.grad(loss, list(self.parameters.values()), materialize_grads=True)
        grads = {name: grad.contiguous() for name, grad in zip(self.parameters, found, strict=True)}
        copy_all(self.precise_grads, grads)
        return grads | self.precise_grads

    @torch.no_grad()
    def update(self, grads: dict[str, Tensor], decays: bool = True) -> None:
        config = self.config
        if config.clip_norm:
            scale = (config.clip_norm / (nn.utils.get_total_norm(grads.values()) + 1e-6)).clamp(max=1)
            grads = dict(zip(grads, torch._foreach_mul(list(grads.values()), scale), strict=True))
        lr: Any = config.lr
        if config.schedule == "cosine":  # on the device, so that a replayed step sees it change
            lr = lr * (1 + (self.count * (math.pi / self.total_steps)).cos()) / 2
        for decay, group in self.groups.items():
            weights, gradients, first, second, counts = (
                [tensors[name] for name in group]
                for tensors in (self.weights, grads, *self.moments, self.counts)
            )
            adam(
                weights, gradients, first, second, [], counts,
                fused=True, capturable=self.count.is_cuda, decoupled_weight_decay=config.optimiser == "adamw",
                amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8, lr=lr,
                weight_decay=decay * decays,
            )  # fmt: skip
        copy_all(self.rounded, self.weights)

    def load(self, weights: dict[str, Tensor]) -> None:
        copy_all(self.weights, weights)
        copy_all(self.rounded, weights)

    def state(self) -> dict[str, Tensor]:
        groups = {
            "model": self.model.state_dict(),
            "weight": self.weights,
            "count": self.counts,
            "moment1": self.moments[0],
            "moment2": self.moments[1],
        }
        return {
            f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()
        }

    def precise_state_dict(self) -> dict[str, Tensor]:
        """The model's state in float32. These are the live tensors, not copies."""
        return self.model.state_dict() | self.weights


@torch.no_grad()
def copy_all(targets: dict[str, Tensor], sources: dict[str, Tensor]) -> None:
    """Fill each target from the source of its name, in one call for each pair of types."""
    for dtype in {target.dtype for target in targets.values()}:
        names = [name for name, target in targets.items() if target.dtype == dtype]
        torch._foreach_copy_([targets[name] for name in names], [sources[name] for name in names])
