"""Adam on float32 weights, for a model that may compute with bfloat16 copies of them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hypercli.training.config import Config


class Optimiser:
    """A module opts out of weight decay with `weight_decay = False`.

    In bfloat16 the model's matrices are converted once per step, all in one call, where autocast would
    launch a kernel for each at each use. `torch.optim.Adam` is not used because it imports torch's
    compiler, which takes longer than a small run.
    """

    def __init__(self, model: nn.Module, config: Config):
        self.model, self.lr = model, config.lr
        self.parameters = dict(model.named_parameters())
        self.weights = {name: parameter.data for name, parameter in self.parameters.items()}
        self.moments = {name: (torch.zeros_like(w), torch.zeros_like(w)) for name, w in self.weights.items()}
        self.counts = {name: w.new_zeros(()) for name, w in self.weights.items()}
        exempt = tuple(
            f"{name}." for name, module in model.named_modules() if not getattr(module, "weight_decay", True)
        )
        self.decay = {name: 0.0 if name.startswith(exempt) else config.weight_decay for name in self.weights}

        self.averaging = config.averaging
        self.averages = {name: w.clone() for name, w in self.weights.items()} if self.averaging else {}

        linear = [f"{name}.weight" for name, module in model.named_modules() if isinstance(module, nn.Linear)]
        converted = linear if config.precision == "bfloat16" else []
        self.precise_grads = {name: torch.zeros_like(self.weights[name]) for name in converted}
        # The parameters that are copies of the weights, and not the weights themselves.
        self.copies: dict[str, Tensor] = {name: self.parameters[name] for name in self.averages or converted}
        for name, parameter in self.copies.items():
            parameter.data = parameter.data.bfloat16() if name in converted else parameter.data.clone()

    @property
    def count(self) -> Tensor:
        """The steps so far, on the device."""
        return next(iter(self.counts.values()))

    @torch.no_grad()
    def step(self, loss: Tensor) -> None:
        found = torch.autograd.grad(loss, list(self.parameters.values()))
        grads = {name: grad.contiguous() for name, grad in zip(self.parameters, found, strict=True)}
        copy_all(self.precise_grads, grads)
        grads |= self.precise_grads
        for decay in set(self.decay.values()):
            names = [name for name in self.weights if self.decay[name] == decay]
            adam(
                [self.weights[name] for name in names],
                [grads[name] for name in names],
                [self.moments[name][0] for name in names],
                [self.moments[name][1] for name in names],
                [],
                [self.counts[name] for name in names],
                fused=True, capturable=loss.is_cuda, amsgrad=False, maximize=False,
                beta1=0.9, beta2=0.999, eps=1e-8, lr=self.lr, weight_decay=decay,
            )  # fmt: skip
        copy_all(self.copies, self.weights)
        if self.averaging:
            # Early on, the average must forget the random start faster than `averaging` would.
            rate = (2 / (self.count + 1)).clamp(min=1 - self.averaging)
            moves = torch._foreach_sub(list(self.weights.values()), list(self.averages.values()))
            torch._foreach_mul_(moves, rate)
            torch._foreach_add_(list(self.averages.values()), moves)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Within the block, the model has the moving average of its weights, if one is kept."""
        if self.averaging:
            copy_all(self.copies, self.averages)
        yield
        if self.averaging:
            copy_all(self.copies, self.weights)

    def state(self) -> dict[str, Tensor]:
        groups = {
            "model": self.model.state_dict(),
            "weight": self.weights,
            "average": self.averages,
            "count": self.counts,
        }
        groups |= {
            f"moment{order + 1}": {name: pair[order] for name, pair in self.moments.items()}
            for order in (0, 1)
        }
        return {
            f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()
        }

    def checkpoint(self) -> dict[str, Tensor]:
        """The state that validation sees, in float32. These are the live tensors, not copies."""
        return self.model.state_dict() | self.weights | self.averages


@torch.no_grad()
def copy_all(targets: dict[str, Tensor], sources: dict[str, Tensor]) -> None:
    """Fill each target from the source of its name, in one call for each pair of types."""
    for dtype in {target.dtype for target in targets.values()}:
        names = [name for name, target in targets.items() if target.dtype == dtype]
        torch._foreach_copy_([targets[name] for name in names], [sources[name] for name in names])
