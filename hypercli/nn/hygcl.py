"""HyGCL-AdT: Qian et al., "Dual-level Hypergraph Contrastive Learning with Adaptive Temperature" (2024).

- A row is contrasted with a sample of the others, whose sum is scaled up to stand for all of them.
- A node's noise is a random mix of a few noise vectors, which pass the input matrix first. It has the mean
  and covariance of a vector of its own, and sparse features stay sparse.
"""

import math

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.alldeepsets import AllDeepSets
from hypercli.nn.base import Features, LayeredSettings, Layers, Output, only
from hypercli.nn.corruption import negatives, without_memberships
from hypercli.ops import Affine, Incidence, spmm, times_weights, uniform

COOLING_RATE, COOLING_MOMENTUM, LOWEST_TEMPERATURE = 0.001, 0.7, 0.1
NOISE_BANK = 64


class HyGCLConfig(LayeredSettings):
    layers: Layers = 1
    contrast: float = Field(1.0, gt=0, le=1e6, description="The weight of the contrastive losses.")
    drop_memberships: float = Field(
        0.3,
        ge=0,
        lt=1,
        description="The share of the memberships that each of the two corrupted views loses.",
    )
    view_noise: float = Field(
        1.0, ge=0, le=1e6, description="The most noise that a corrupted view adds to a feature."
    )


class Contrast(nn.Module):
    """InfoNCE between two views of the same rows, on the cosines of their projections.

    Each call lowers the temperature by 0.001 m, where m ← 0.7 m + 1 / u. The uniformity u is minus the log
    of the mean of exp(−2 · squared distance) over pairs of projections.
    """

    temperature: Tensor
    momentum: Tensor

    def __init__(self, width: int):
        super().__init__()
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("momentum", torch.zeros(()))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        first, second, sample = self.projection(first), self.projection(second), negatives(first)
        if len(sample) > 1:
            self.cool(first[sample])
        first, second = (F.normalize(z.to(self.temperature.dtype)) for z in (first, second))
        is_other = torch.arange(len(first), device=first.device)[:, None] != sample
        share = is_other * ((len(first) - 1) / is_other.sum(1, keepdim=True).clamp(min=1))
        sharpness, losses = self.temperature.reciprocal(), []
        positive = sharpness * (first * second).sum(1)
        sampled = [sharpness * z.index_select(0, sample).T for z in (first, second)]
        for anchors in (first, second):
            others = sum(((anchors @ columns).to(positive.dtype).exp() * share).sum(1) for columns in sampled)
            losses.append((positive.exp() + others).log() - positive)
        return torch.cat(losses).sum() / max(2 * len(first), 1)

    @torch.no_grad()
    def cool(self, z: Tensor) -> None:
        log_kernel = -2 * torch.pdist(z.to(self.temperature.dtype)).square()
        uniformity = math.log(len(log_kernel)) - log_kernel.logsumexp(0)
        self.momentum.mul_(COOLING_MOMENTUM).add_(uniformity.clamp(min=1e-6).reciprocal())
        self.temperature.sub_(COOLING_RATE * self.momentum).clamp_(min=LOWEST_TEMPERATURE)


def _centred(rows: int, width: int, like: Tensor) -> Tensor:
    """Uniform noise with mean 0 and variance 1/12."""
    return (uniform(rows * width, like.device).view(rows, width) - 0.5).to(like.dtype)


class HyGCL(AllDeepSets):
    """AllDeepSets, whose training loss also contrasts two corrupted views, by node and by hyperedge.

    A hyperedge is Linear([its state ‖ the sum of its members' states]). Dropout acts on the features too,
    anew in each view.
    """

    Config = HyGCLConfig

    def __init__(self, num_features: int, num_classes: int, config: HyGCLConfig):
        super().__init__(num_features, num_classes, config)
        self.config = config
        self.hyperedge = nn.Linear(2 * config.hidden, config.hidden)
        self.contrast = Contrast(config.hidden)

    def view(self, x: Features, H: Incidence, edge_embedding: Tensor | None) -> tuple[Tensor, Tensor]:
        product, bias = self.input.affine(x.map(self.dropout))
        W = self.config.view_noise * self.input.weight.to(bias.dtype)
        bank = _centred(NOISE_BANK, W.shape[1], W) @ W.T
        noise = _centred(len(product), NOISE_BANK, W) @ (bank * math.sqrt(12 / NOISE_BANK))
        H = without_memberships(H, self.config.drop_memberships)
        z, edges = self.encoded(
            Affine(product + noise.to(product.dtype), bias + W.sum(1) / 2), H, edge_embedding
        )
        members = spmm(H.T, z, times_weights(H.T, bias.new_ones(H.num_entries, 1)))
        return z, self.hyperedge(torch.cat([edges, members], dim=1))

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        x = Features(x) if isinstance(x, Tensor) else x
        z = only(nodes, self.encoded(self.input.affine(x.map(self.dropout)), H, edge_embedding)[0])
        if not self.training:
            return Output(self.output(z), z)
        views = (self.view(x, H, edge_embedding) for _ in range(2))
        return Output(self.output(z), z, self.config.contrast * sum(map(self.contrast, *views)))
