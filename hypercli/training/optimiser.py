"""Adam on float32 weights, for a model that may compute with bfloat16 copies of them."""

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

        linear = [f"{name}.weight" for name, module in model.named_modules() if isinstance(module, nn.Linear)]
        self.converted = linear if config.precision == "bfloat16" else []
        self.precise_grads = {name: torch.zeros_like(self.weights[name]) for name in self.converted}
        for name in self.converted:
            self.parameters[name].data = self.weights[name].bfloat16()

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
        copy_all({name: self.parameters[name] for name in self.converted}, self.weights)

    def checkpoint(self) -> dict[str, Tensor]:
        """The model's state in float32. These are the live tensors, not copies."""
        return self.model.state_dict() | self.weights


@torch.no_grad()
def copy_all(targets: dict[str, Tensor], sources: dict[str, Tensor]) -> None:
    """Fill each target from the source of its name, in one call for each pair of types."""
    for dtype in {target.dtype for target in targets.values()}:
        names = [name for name, target in targets.items() if target.dtype == dtype]
        torch._foreach_copy_([targets[name] for name in names], [sources[name] for name in names])
