"""The stages of the machine test. Each does on a tiny hypergraph what training does, and checks the numbers.

A stage may crash or hang its process, so `verdicts` runs them in a child.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adam import adam

from hypercli.engine.replay import WARM_UP_CALLS, GraphReplay
from hypercli.errors import first_line
from hypercli.nn.external import network_class
from hypercli.ops import Incidence, Noise, using

CPU = torch.device("cpu")
NODES, EDGES, FEATURES, CLASSES = 600, 12, 8, 3  # one hyperedge holds every node, so that its row is cut up
SETTINGS = {"bhygnn": {"heads": 2, "latent": 8}, "healhgnn": {}}  # between them they call every kernel
STEPS = WARM_UP_CALLS + 2  # the last one is a replay and nothing else
TOLERANCE, BFLOAT16_TOLERANCE = 0.01, 0.1  # rounding stays far below these, and a wrong kernel does not


class _Run:
    """The same weights, data and random numbers on every device and back end."""

    def __init__(self, model: str, device: torch.device, backend: str, bfloat16: bool = False):
        self.device, self.backend, self.bfloat16 = device, backend, bfloat16
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            members = (torch.rand(NODES, EDGES) < 0.1) | (torch.arange(EDGES) == 0)
            x = torch.randn(NODES, FEATURES)
            kind = network_class(model)
            config = kind.Config.model_validate({"hidden": 16, "layers": 1} | SETTINGS[model])
            self.model = kind(FEATURES, CLASSES, config).to(device)
        rows, cols = members.nonzero().T.to(device)
        self.H = Incidence(rows, cols, (NODES, EDGES))
        self.x, self.labels = x.to(device), x[:, :CLASSES].argmax(1).to(device)
        self.noise, self.weights = Noise(0, device), list(self.model.parameters())
        self.moments = [[torch.zeros_like(weight) for weight in self.weights] for _ in range(2)]
        self.counts = [weight.new_zeros(()) for weight in self.weights]

    def step(self) -> Tensor:
        """Returns the loss, and after it every gradient."""
        autocast = torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False)
        with self.noise.next_step():
            with autocast, using(self.backend):
                output = self.model(self.x, self.H)
            loss = F.cross_entropy(output.logits.float(), self.labels) + output.penalty
            grads = [grad.contiguous() for grad in torch.autograd.grad(loss, self.weights)]
        with torch.no_grad():
            adam(
                [weight.data for weight in self.weights], grads, self.moments[0], self.moments[1], [],
                self.counts, fused=True, capturable=loss.is_cuda, amsgrad=False, maximize=False,
                beta1=0.9, beta2=0.999, eps=1e-8, lr=0.01, weight_decay=0.0,
            )  # fmt: skip
            return torch.cat([loss.view(1), *(grad.flatten() for grad in grads)])


def _require_close(what: str, actual: Tensor, expected: Tensor, tolerance: float = TOLERANCE) -> None:
    actual, expected = actual.cpu(), expected.cpu()
    if not (error := float((actual - expected).norm() / expected.norm())) <= tolerance:
        raise ArithmeticError(f"{what} is off by {error:.1%}")


def operation(device: torch.device) -> None:
    _require_close("a sum", torch.ones(8, device=device).add(1).sum(), torch.tensor(16.0))


def _step(device: torch.device, backend: str) -> None:
    """torch's own kernels are compared with the CPU's, and any others with torch's on the same device."""
    for model in SETTINGS:
        expected = _Run(model, CPU if backend == "torch" else device, "torch").step()
        actual = _Run(model, device, backend).step()
        _require_close(f"the loss of {model}", actual[0], expected[0])
        _require_close(f"the gradient of {model}", actual[1:], expected[1:])
        if native_bfloat16(device):
            # Rounding flips a few of the hard gates, so the gradients need only be finite.
            rounded = _Run(model, device, backend, bfloat16=True).step()
            loss = rounded[0] + 0 * rounded.sum()
            _require_close(f"the bfloat16 step of {model}", loss, expected[0], BFLOAT16_TOLERANCE)


@cache
def _eager_losses(model: str, device: torch.device, backend: str) -> Tensor:
    run = _Run(model, device, backend)
    return torch.stack([run.step()[0] for _ in range(STEPS)]).cpu()


def _replay(device: torch.device, backend: str, streams: int) -> None:
    """The models take turns, and nothing waits for a replay before the other model's is queued."""
    lanes = [torch.cuda.Stream(device) for _ in range(streams)]
    runs = [_Run(model, device, backend) for model in SETTINGS]
    replays = [GraphReplay(run.step, torch.cuda.graph_pool_handle()) for run in runs]
    losses: list[list[Tensor]] = [[] for _ in runs]
    torch.cuda.synchronize(device)
    for _ in range(STEPS):
        for index, replay in enumerate(replays):
            with torch.cuda.stream(lanes[index % streams]):
                losses[index].append(replay()[0].clone())
    if GraphReplay.failure:
        raise RuntimeError(GraphReplay.failure)
    torch.cuda.synchronize(device)
    for model, replayed in zip(SETTINGS, losses, strict=True):
        for actual, expected in zip(replayed, _eager_losses(model, device, backend), strict=True):
            _require_close(f"a replayed loss of {model}", actual, expected)


class Stage(NamedTuple):
    about: str
    needs: tuple[str, ...]  # all of them come before it in STAGES
    test: Callable[[torch.device], None]


STAGES = {
    "operation": Stage("one operation", (), operation),
    "torch": Stage("a training step on torch's kernels", ("operation",), partial(_step, backend="torch")),
    "numba": Stage("the Numba kernels against torch's", ("torch",), partial(_step, backend="numba")),
    "triton": Stage("the Triton kernels against torch's", ("torch",), partial(_step, backend="triton")),
    "torch-replay": Stage(
        "a CUDA graph against eager steps", ("torch",), partial(_replay, backend="torch", streams=1)
    ),
    "torch-streams": Stage(
        "two streams against one", ("torch-replay",), partial(_replay, backend="torch", streams=2)
    ),
    "triton-replay": Stage(
        "a CUDA graph of Triton kernels against eager steps",
        ("triton", "torch-replay"),
        partial(_replay, backend="triton", streams=1),
    ),
    "triton-streams": Stage(
        "two streams of Triton kernels against one",
        ("triton-replay", "torch-streams"),
        partial(_replay, backend="triton", streams=2),
    ),
}


def native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()  # every processor with AMX has it too


def run_stage(name: str, device: str) -> str | None:
    """Why the stage fails, if it does. A GPU becomes this process's own."""
    try:
        if (chosen := torch.device(device)).type == "cuda":
            if chosen.index is not None:
                torch.cuda.set_device(chosen)  # Triton and graph capture act on the current device
            # Or cuBLAS may round the partial sums of a gradient over all nodes to bfloat16.
            torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        STAGES[name].test(chosen)
    except Exception as error:
        return first_line(error)
    return None
