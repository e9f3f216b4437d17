"""BHyGNN: Ma et al., "Hypergraph Representation Learning with Adaptive Broadcasting and Receiving".

- Keys and values are linear, so θ·K[s ‖ t] is one scalar per head from each side and no tensor
  has a row of width d per incidence.
- Gates are hard samples in training and their probability in evaluation.
- The input embedding reaches the logits through a linear head of its own.

docs/models.md lists every departure from the printed equations.
"""

import math
from contextlib import ExitStack

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import (
    AttentionSettings,
    Explained,
    Features,
    Hidden,
    InputLinear,
    Model,
    Output,
    only,
    plus,
)
from hypercli.nn.layer import HypergraphModule, LayerOutput, layer_config, reset_children
from hypercli.nn.statistics import ColumnStatistics
from hypercli.ops import (
    Affine,
    Dropout,
    Incidence,
    affine,
    gated_softmax,
    layer_norm,
    recomputable,
    relu,
    row_mean,
    sample_gates,
    sample_gaussian,
    sddmm,
    shuffled_rows,
    spmm,
)

# Without a floor, a target whose gates are all shut gets an unbounded straight-through gradient.
OPEN_WEIGHT_FLOOR = 0.25
# At σ = 1 the noise drowns μ, and the gates settle on the constant λ.
INITIAL_LOG_SIGMA = -2.0
LEAKY_SLOPE = 0.2


class BHyGNNConfig(AttentionSettings):
    hidden: Hidden = 256
    latent: int = Field(
        16, ge=1, le=2**20, description="The width of the Gaussian codes from which the gates are drawn."
    )
    gate_rate: float = Field(0.3, gt=0, lt=1, description="The share of the gates that should be open (λ).")
    alpha: float = Field(
        0.1, ge=0, description="The weight of the gates' variational loss beside the task's loss (α)."
    )
    beta: float = Field(0.01, ge=0, description="The weight of the KL term within the variational loss (β).")
    gates: bool = Field(
        True,
        description="Whether learned gates choose which memberships carry messages; ablations A1 and A2 "
        "have none.",
    )
    incorporate: bool = Field(
        True,
        description="Whether the receiver's own state enters the attention's keys and values; in ablations "
        "A1 and A3 it does not.",
    )
    standardise: bool = Field(
        False,
        description="Whether each column of the pooled messages is standardised, which helps where "
        "neighbourhoods differ little.",
    )


class MLP(nn.Sequential):
    def __init__(self, width_in: int, width: int, width_out: int):
        super().__init__(nn.Linear(width_in, width), nn.ReLU(), nn.Linear(width, width_out))

    def affine(self, z: Tensor) -> Affine:
        first, _, second = self
        return affine(second, relu(affine(first, z)))


class GaussianEncoder(nn.Module):
    """h = μ + σ·noise and its KL divergence from N(0, I): [rows, hidden] → [rows, latent], []."""

    def __init__(self, hidden: int, latent: int):
        super().__init__()
        self.first = nn.Linear(hidden, latent)
        self.mu = nn.Linear(latent, latent)
        self.log_sigma = nn.Linear(latent, latent)
        nn.init.constant_(self.log_sigma.bias, INITIAL_LOG_SIGMA)

    def reset_parameters(self) -> None:
        reset_children(self)
        nn.init.constant_(self.log_sigma.bias, INITIAL_LOG_SIGMA)

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor | float]:
        inner = relu(affine(self.first, z))
        if not self.training:
            return self.mu(inner), 0.0
        return sample_gaussian(affine(self.mu, inner), affine(self.log_sigma, inner))


class VBANet(nn.Module):
    """The variational broadcast autoencoder (eq. 1-5): a gate per incidence, and the loss that trains it.

        g ~ Bernoulli(sigmoid(⟨h_target, h_source⟩ + logit(λ)))
        loss = reconstruction + β·KL + |mean probability − λ|

    sources: [S, hidden]; targets: [T, hidden]; incidence: T × S; gates: [L, 1].
    `prior`, [L, 1], is added to ⟨h_target, h_source⟩; the paper has none.
    """

    weight_decay = False  # it would pull every gate to the constant λ

    def __init__(self, config: BHyGNNConfig, targets_are_nodes: bool):
        super().__init__()
        self.source = GaussianEncoder(config.hidden, config.latent)
        self.target = GaussianEncoder(config.hidden, config.latent)
        self.rate, self.beta, self.targets_are_nodes = config.gate_rate, config.beta, targets_are_nodes

    def forward(
        self, sources: Tensor, targets: Tensor, incidence: Incidence, prior: Tensor | None = None
    ) -> tuple[Tensor, Tensor | float]:
        (h_source, kl_source), (h_target, kl_target) = self.source(sources), self.target(targets)
        affinity = sddmm(incidence, h_target, h_source)
        if prior is not None:
            affinity = affinity + prior
        offset = math.log(self.rate / (1 - self.rate))
        if not self.training:
            return (affinity + offset).sigmoid(), 0.0

        if self.targets_are_nodes:
            random_affinity = sddmm(incidence, shuffled_rows(incidence.pattern, h_target), h_source)
        else:
            random_affinity = sddmm(incidence, h_target, shuffled_rows(incidence.pattern.T, h_source))
        gates, logistic_loss, probability = sample_gates(affinity, random_affinity, offset)
        entries = max(len(gates), 1)
        reconstruction, off_rate = logistic_loss / (2 * entries), (probability / entries - self.rate).abs()
        return gates, reconstruction + self.beta * (kl_source + kl_target) + off_rate


class IncorporationTransformer(nn.Module):
    """Attention of a learned seed θ over each target's open incidences (eq. 6-9, 18-21).

        w = softmax(LeakyReLU(θ·K[s ‖ t]) + log H)
        pooled = Σ w·g / max(Σ w·g, 0.25) · V₁s + V₂t
        Q = LayerNorm(θ + pooled);  Z = Dropout(ReLU(LayerNorm(Q + MLP(Q))))

    sources: [S, hidden]; targets: [T, hidden]; incidence: T × S; gates: [L, 1]; Z: [T, hidden].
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
        self.mlp = MLP(hidden, hidden, hidden)
        self.output_norm = nn.LayerNorm(hidden)
        self.dropout = Dropout(config.dropout)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.seed)
        reset_children(self)

    def score(self, key: nn.Linear, z: Tensor) -> Tensor:
        """θ·Kz per head, [rows, heads]. Folding θ into K first spares the [rows, hidden] keys."""
        return F.linear(z, torch.bmm(self.seed[:, None], key.weight.view(*self.seed.shape, -1)).squeeze(1))

    def forward(
        self,
        sources: Tensor,
        targets: Tensor,
        incidence: Incidence,
        gates: Tensor,
        rows: Tensor | None = None,
    ) -> Tensor:
        source_scores = self.score(self.source_key, sources)
        if self.target_key:
            target_scores = self.score(self.target_key, targets)
        else:
            target_scores = source_scores.new_zeros(len(targets), len(self.seed))
        w = gated_softmax(incidence, target_scores, source_scores, gates, LEAKY_SLOPE, OPEN_WEIGHT_FLOOR)

        pooled = spmm(incidence, self.source_value(sources), w)
        if self.pooled_statistics:
            pooled = self.pooled_statistics.standardise(pooled)
        own = self.target_value(only(rows, targets)) if self.target_value else None
        q = layer_norm(self.pooled_norm, Affine(only(rows, pooled), self.seed.flatten()), plus=own)
        return layer_norm(self.output_norm, self.mlp.affine(q), plus=q, dropout=self.dropout, rectify=True)


class HalfStep(nn.Module):
    """Gate, then pool: nodes to hyperedges (broadcast) or hyperedges to nodes (receive)."""

    def __init__(self, config: BHyGNNConfig, targets_are_nodes: bool):
        super().__init__()
        self.vba = VBANet(config, targets_are_nodes) if config.gates else None
        self.transformer = IncorporationTransformer(config)

    def forward(
        self,
        sources: Tensor,
        targets: Tensor,
        incidence: Incidence,
        prior: Tensor | None,
        rows: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | float]:
        if self.vba:
            gates, loss = self.vba(sources, targets, incidence, prior)
        else:
            gates, loss = torch.ones(incidence.num_entries, 1, device=sources.device), 0.0
        return self.transformer(sources, targets, incidence, gates, rows), loss


def _convolved(
    H: Incidence, z_node: Tensor, z_edge: Tensor, broadcast: nn.Module, receive: nn.Module,
    priors: tuple[Tensor | None, Tensor | None] = (None, None), rows: Tensor | None = None,
) -> tuple[Tensor, Tensor, list[Tensor | float]]:  # fmt: skip
    """The nodes and hyperedges after one layer, and the loss of each half-step."""
    z_edge, broadcast_loss = recomputable(broadcast, z_node, z_edge, H.T, priors[0])
    z_node, receive_loss = recomputable(receive, z_edge, z_node, H, priors[1], rows)
    return z_node, z_edge, [broadcast_loss, receive_loss]


class BHyGNNConv(HypergraphModule):
    """The layer of Ma et al., "Hypergraph Representation Learning with Adaptive Broadcasting and Receiving".

    Each half-step is an `IncorporationTransformer` over the incidences that its `VBANet` opens:

        Z_e' = broadcast(X, Z_e);  X' = receive(Z_e', X);  penalty = α · (the two VBA-Nets' losses)

    Args:
        channels: The width of the node and hyperedge states.
        heads: The number of attention heads, which must divide `channels`.
        latent: The width of the VBA-Nets.
        gate_rate: λ, the share of the gates that should be open.
        alpha, beta: The weights of the penalty, and of the KL divergence within it.
        dropout: The dropout rate.
        gates: If false, every gate is open and the penalty is 0.
        incorporate: Whether a target's own state enters its keys and values.
        standardise: Whether each column of the pooled sum is standardised over the targets.

    Shapes:
        x and the result: [N, channels]; hyperedge_index: [2, L];
        hyperedge_attr (Z_e, by default the mean of the members): [M, channels].
    """

    def __init__(
        self, channels: int, *, heads: int = 1, latent: int = 16, gate_rate: float = 0.3, alpha: float = 0.1,
        beta: float = 0.01, dropout: float = 0.0, gates: bool = True, incorporate: bool = True,
        standardise: bool = False,
    ):  # fmt: skip
        super().__init__(channels)
        config = layer_config(
            BHyGNNConfig, channels, heads=heads, latent=latent, gate_rate=gate_rate, alpha=alpha, beta=beta,
            dropout=dropout, gates=gates, incorporate=incorporate, standardise=standardise,
        )  # fmt: skip
        self.alpha, self.broadcast, self.receive = alpha, HalfStep(config, False), HalfStep(config, True)

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Tensor | Incidence,
        hyperedge_attr: Tensor | None = None,
        *,
        membership_weight: Tensor | None = None,
    ) -> Tensor:
        return self.outputs(x, hyperedge_index, hyperedge_attr, membership_weight=membership_weight).nodes

    def outputs(
        self,
        x: Tensor,
        hyperedge_index: Tensor | Incidence,
        hyperedge_attr: Tensor | None = None,
        *,
        membership_weight: Tensor | None = None,
    ) -> LayerOutput:
        """Also the hyperedges' new states, and the penalty from which the gates learn."""
        with self.incidence(x, hyperedge_index, edge_states=[hyperedge_attr], weights=membership_weight) as H:
            z_edge = row_mean(H.T, x) if hyperedge_attr is None else hyperedge_attr
            z_node, z_edge, losses = _convolved(H, x, z_edge, self.broadcast, self.receive)
        return LayerOutput(z_node, z_edge, self.alpha * sum(losses))


class BHyGNN(Model):
    """x: [N, features]; H: N × M. The penalty is α times the VBA-Nets' losses."""

    Config = BHyGNNConfig
    has_edge_states = True
    explained = Explained(
        "Gates",
        "For members of a hyperedge's largest class, and for the others.",
        "probability of an open gate",
        per_membership=True,
    )

    def __init__(self, num_features: int, num_classes: int, config: BHyGNNConfig):
        super().__init__(num_features, num_classes, config)
        self.alpha = config.alpha
        self.input = InputLinear(num_features, config.hidden)
        self.dropout = Dropout(config.dropout)
        self.broadcast = nn.ModuleList(HalfStep(config, False) for _ in range(config.layers))
        self.receive = nn.ModuleList(HalfStep(config, True) for _ in range(config.layers))
        self.classifier = MLP(config.hidden, config.hidden, num_classes)
        self.input_classifier = nn.Linear(config.hidden, num_classes)

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        gate_prior: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        """`gate_prior`, [L, 1] in the order of H.T, is added to every gate's logit; the paper has none."""
        z_input = z_node = relu(self.input.affine(x), self.dropout)
        z_edge = plus(row_mean(H.T, z_node), edge_embedding)
        priors: tuple[Tensor | None, Tensor | None] = None, None
        if gate_prior is not None:
            priors = gate_prior, H.ordered(gate_prior, reorder=True)
        variational: Tensor | float = 0.0
        for broadcast, receive in zip(self.broadcast, self.receive, strict=True):
            rows = nodes if receive is self.receive[-1] else None
            z_node, z_edge, losses = _convolved(H, z_node, z_edge, broadcast, receive, priors, rows)
            variational = variational + losses[0] + losses[1]
        logits = self.classifier.affine(z_node).value() + self.input_classifier(only(nodes, z_input))
        return Output(logits, z_node, self.alpha * variational)

    def explain(self, x: Tensor | Features, H: Incidence, **extras: Tensor) -> dict[str, Tensor]:
        """The probability of each broadcast and receive gate, as a mean over the layers."""
        gates: list[Tensor] = []
        with ExitStack() as hooks:
            for vba in (module for module in self.modules() if isinstance(module, VBANet)):
                hooks.enter_context(vba.register_forward_hook(lambda *call: gates.append(call[2][0])))
            self(x, H, **extras)
        if not gates:
            return {}
        broadcast, receive = (torch.stack(gates[half::2]).mean(0)[:, 0] for half in (0, 1))
        return {"broadcast": broadcast, "receive": H.T.ordered(receive, reorder=True)}
