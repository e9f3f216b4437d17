"""BHyGNN: Ma et al., "Hypergraph Representation Learning with Adaptive Broadcasting and Receiving".

- Keys and values are linear, so θ·K[s ‖ t] is one scalar per head from each side and no tensor
  has a row of width d per incidence.
- Gates are hard samples in training and their probability in evaluation.
- The input embedding reaches the logits through a linear head of its own.

docs/models.md lists every departure from the printed equations.
"""

import math
from typing import Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from hypercli.models.base import Features, InputLinear, Model, Output, Settings, only
from hypercli.models.statistics import ColumnStatistics
from hypercli.ops import (
    Dropout,
    Incidence,
    at_cols,
    at_rows,
    row_mean,
    sample_gaussian,
    sddmm,
    segment_softmax,
    segment_sum,
    spmm,
)

# Without a floor, a target whose gates are all shut gets an unbounded straight-through gradient.
OPEN_WEIGHT_FLOOR = 0.25
# At σ = 1 the noise drowns μ, and the gates settle on the constant λ.
INITIAL_LOG_SIGMA = -2.0
LEAKY_SLOPE = 0.2


class BHyGNNConfig(Settings):
    layers: int = Field(2, ge=1, le=256)
    hidden: int = Field(256, ge=1, le=2**20)
    heads: int = Field(8, ge=1)
    latent: int = Field(16, ge=1, le=2**20)
    dropout: float = Field(0.5, ge=0, lt=1)
    gate_rate: float = Field(0.3, gt=0, lt=1)  # λ
    alpha: float = Field(0.1, ge=0)
    beta: float = Field(0.01, ge=0)
    gates: bool = True  # off in ablations A1 and A2
    incorporate: bool = True  # the target in keys and values; off in A1 and A3
    standardise: bool = False  # each column of the pooled sum, over the targets

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        return self


def mlp(width_in: int, width: int, width_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width_in, width), nn.ReLU(inplace=True), nn.Linear(width, width_out))


class GaussianEncoder(nn.Module):
    """h = μ + σ·noise and its KL divergence from N(0, I): [rows, hidden] → [rows, latent], []."""

    def __init__(self, hidden: int, latent: int):
        super().__init__()
        self.first = nn.Linear(hidden, latent)
        self.mu = nn.Linear(latent, latent)
        self.log_sigma = nn.Linear(latent, latent)
        nn.init.constant_(self.log_sigma.bias, INITIAL_LOG_SIGMA)

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor | float]:
        inner = F.relu(self.first(z), inplace=True)
        mu = self.mu(inner)
        return sample_gaussian(mu, self.log_sigma(inner)) if self.training else (mu, 0.0)


class VBANet(nn.Module):
    """The variational broadcast autoencoder (eq. 1-5): a gate per incidence, and the loss that trains it.

        g ~ Bernoulli(sigmoid(⟨h_target, h_source⟩ + logit(λ)))
        loss = reconstruction + β·KL + |mean probability − λ|

    sources: [S, hidden]; targets: [T, hidden]; incidence: T × S; gates: [L, 1].
    """

    weight_decay = False  # it would pull every gate to the constant λ

    def __init__(self, config: BHyGNNConfig, targets_are_nodes: bool):
        super().__init__()
        self.source = GaussianEncoder(config.hidden, config.latent)
        self.target = GaussianEncoder(config.hidden, config.latent)
        self.rate, self.beta, self.targets_are_nodes = config.gate_rate, config.beta, targets_are_nodes

    def forward(
        self, sources: Tensor, targets: Tensor, incidence: Incidence
    ) -> tuple[Tensor, Tensor | float]:
        (h_source, kl_source), (h_target, kl_target) = self.source(sources), self.target(targets)
        affinity = sddmm(incidence, h_target, h_source)
        logit = affinity + math.log(self.rate / (1 - self.rate))
        if not self.training:
            return logit.sigmoid(), 0.0

        # With two outcomes, the difference of the Gumbel draws is one logistic draw.
        soft = (logit + torch.rand_like(logit).logit(eps=1e-6)).sigmoid()
        gates = (soft > 0.5).to(soft.dtype) + (soft - soft.detach())

        if self.targets_are_nodes:
            random_affinity = sddmm(incidence, _shuffled(h_target), h_source)
        else:
            random_affinity = sddmm(incidence, h_target, _shuffled(h_source))
        reconstruction = (_mean(F.softplus(-affinity)) + _mean(F.softplus(random_affinity))) / 2
        off_rate = _mean(logit.sigmoid() - self.rate).abs()
        return gates, reconstruction + self.beta * (kl_source + kl_target) + off_rate


class IncorporationTransformer(nn.Module):
    """Attention of a learned seed θ over each target's open incidences (eq. 6-9, 18-21).

        w = softmax(LeakyReLU(θ·K[s ‖ t]))
        pooled = Σ w·g / max(Σ w·g, 0.25) · V₁s + V₂t
        Q = LayerNorm(θ + pooled);  Z = LayerNorm(Q + MLP(Q))

    sources: [S, hidden]; targets: [T, hidden]; incidence: T × S; gates: [L, 1] or None; Z: [T, hidden].
    """

    def __init__(self, config: BHyGNNConfig):
        super().__init__()
        hidden = config.hidden
        self.seed = nn.Parameter(nn.init.xavier_uniform_(torch.empty(config.heads, hidden // config.heads)))
        self.source_key = nn.Linear(hidden, hidden, bias=False)
        self.source_value = nn.Linear(hidden, hidden, bias=False)
        self.target_key = nn.Linear(hidden, hidden, bias=False) if config.incorporate else None
        self.target_value = nn.Linear(hidden, hidden, bias=False) if config.incorporate else None
        self.pooled_statistics = ColumnStatistics(hidden) if config.standardise else None
        self.pooled_norm = nn.LayerNorm(hidden)
        self.mlp = mlp(hidden, hidden, hidden)
        self.output_norm = nn.LayerNorm(hidden)

    def score(self, key: nn.Linear, z: Tensor) -> Tensor:
        """θ·Kz per head, [rows, heads]. Folding θ into K first spares the [rows, hidden] keys."""
        return F.linear(z, (self.seed[:, :, None] * key.weight.view(*self.seed.shape, -1)).sum(1))

    def forward(
        self,
        sources: Tensor,
        targets: Tensor,
        incidence: Incidence,
        gates: Tensor | None,
        rows: Tensor | None = None,
    ) -> Tensor:
        scores = at_cols(incidence, self.score(self.source_key, sources))
        if self.target_key:
            scores = scores + at_rows(incidence, self.score(self.target_key, targets))
        w = segment_softmax(incidence, F.leaky_relu(scores, LEAKY_SLOPE))
        if gates is not None:
            w = w * gates
            w = w * at_rows(incidence, segment_sum(incidence, w).clamp(min=OPEN_WEIGHT_FLOOR).reciprocal())

        pooled = spmm(incidence, self.source_value(sources), w)
        if self.pooled_statistics:
            pooled = self.pooled_statistics.standardise(pooled)
        pooled = only(rows, pooled)
        if self.target_value:
            pooled = pooled + self.target_value(only(rows, targets))
        q = self.pooled_norm(self.seed.flatten() + pooled)
        return self.output_norm(q + self.mlp(q))


class HalfStep(nn.Module):
    """Gate, pool, ReLU, dropout: nodes to hyperedges (broadcast) or hyperedges to nodes (receive)."""

    def __init__(self, config: BHyGNNConfig, targets_are_nodes: bool):
        super().__init__()
        self.vba = VBANet(config, targets_are_nodes) if config.gates else None
        self.transformer = IncorporationTransformer(config)
        self.dropout = Dropout(config.dropout)

    def forward(
        self, sources: Tensor, targets: Tensor, incidence: Incidence, rows: Tensor | None = None
    ) -> tuple[Tensor, Tensor | float]:
        gates, loss = self.vba(sources, targets, incidence) if self.vba else (None, 0.0)
        return self.dropout(F.relu(self.transformer(sources, targets, incidence, gates, rows))), loss


class BHyGNN(Model):
    """x: [N, features]; H: N × M. The penalty is α times the VBA-Nets' losses."""

    Config = BHyGNNConfig

    def __init__(self, num_features: int, num_classes: int, config: BHyGNNConfig):
        super().__init__(num_features, num_classes, config)
        self.alpha = config.alpha
        self.input = InputLinear(num_features, config.hidden)
        self.dropout = Dropout(config.dropout)
        self.broadcast = nn.ModuleList(HalfStep(config, False) for _ in range(config.layers))
        self.receive = nn.ModuleList(HalfStep(config, True) for _ in range(config.layers))
        self.classifier = mlp(config.hidden, config.hidden, num_classes)
        self.input_classifier = nn.Linear(config.hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        z_input = z_node = self.dropout(F.relu(self.input(x)))
        z_edge = row_mean(H.T, z_node)
        variational = 0.0
        for broadcast, receive in zip(self.broadcast, self.receive, strict=True):
            z_edge, broadcast_loss = broadcast(z_node, z_edge, H.T)
            z_node, receive_loss = receive(z_edge, z_node, H, nodes if receive is self.receive[-1] else None)
            variational = variational + broadcast_loss + receive_loss
        logits = self.classifier(z_node) + self.input_classifier(only(nodes, z_input))
        return Output(logits, z_node, self.alpha * variational)

    @staticmethod
    def activations(config: BHyGNNConfig, nodes: int, edges: int, entries: int) -> float:
        per_layer = (nodes + edges) * (9 * config.hidden + 14 * config.latent) + entries * (
            10 * config.heads + 14
        )
        return config.layers * per_layer + nodes * 8 * config.hidden + entries * 24 * config.heads


def _mean(values: Tensor) -> Tensor:
    """The mean, and 0 for a hypergraph with no hyperedge."""
    return values.sum(dtype=torch.promote_types(values.dtype, torch.float32)) / max(values.numel(), 1)


def _shuffled(rows: Tensor) -> Tensor:
    return rows.index_select(0, torch.rand(len(rows), device=rows.device).argsort(stable=True))
