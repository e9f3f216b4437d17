"""HealHGNN: Sun et al., "Heterophily-Agnostic Hypergraph Neural Networks with Riemannian Local Exchanger".

With B = Dv^-½ H De^-½, the node side has P = B and the edge side P = Bᵀ; A = P Pᵀ.

- One side's Pᵀz is both the first hop of its own A z and the other side's coupling term, so it is
  computed once.
- Only the nodes are classified. An edge update that cannot reach them is not built.
"""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from hypercli.models.base import Features, InputLinear, Model, Output, Settings, only
from hypercli.models.statistics import ColumnStatistics
from hypercli.ops import Dropout, Incidence, spmm


class HealHGNNConfig(Settings):
    layers: int = Field(3, ge=1, le=256)
    hidden: int = Field(128, ge=1, le=2**20)
    dropout: float = Field(0.35, ge=0, lt=1)
    tau: float = Field(0.5, gt=0)
    coupling: float = Field(1.0, ge=0)  # μ; 0 is the ablation without coupling
    boundary: bool = True  # off: b = 0
    source: bool = True  # off: no source term


def _normalised_weight(incidence: Incidence, dtype: torch.dtype) -> Tensor:
    row_degree, col_degree = incidence.degree.to(dtype), incidence.T.degree.to(dtype)
    return (row_degree[incidence.rows] * col_degree[incidence.cols]).rsqrt()[:, None]


def propagate(P: Incidence, z: Tensor) -> Tensor:
    """P z, with the entries of P divided by the roots of both degrees."""
    return spmm(P, z, P.derived(_normalised_weight, torch.promote_types(z.dtype, torch.float32)))


class FFN(nn.Module):
    """Dropout(second(GELU(Dropout(first(z)))))"""

    def __init__(self, config: HealHGNNConfig, width_out: int):
        super().__init__()
        self.first = nn.Linear(config.hidden, config.hidden)
        self.second = nn.Linear(config.hidden, width_out)
        self.dropout = Dropout(config.dropout)

    def inner(self, z: Tensor) -> Tensor:
        return self.second(F.gelu(self.dropout(self.first(z))))

    def forward(self, z: Tensor) -> Tensor:
        return self.dropout(self.inner(z))


class Coef(FFN):
    """LayerNorm(second(GELU(Dropout(first(z)))))"""

    def __init__(self, config: HealHGNNConfig):
        super().__init__(config, config.hidden)
        self.norm = nn.LayerNorm(config.hidden)

    def forward(self, z: Tensor) -> Tensor:
        return self.norm(self.inner(z))


class Exchanger(nn.Module):
    """What one side shares between layers: where its boundary lies, and how heat crosses it."""

    def __init__(self, config: HealHGNNConfig):
        super().__init__()
        self.tau = config.tau
        self.statistics = ColumnStatistics(config.hidden)
        self.boundary = FFN(config, 1)
        self.rate = Coef(config)
        self.exchange = Coef(config) if config.coupling else None

    def indicator(self, P: Incidence, z0: Tensor) -> Tensor:
        """b = sigmoid(FFN(u / std(u)) / τ) with u = A z0: [rows, hidden] → [rows, 1]."""
        u = propagate(P, propagate(P.T, z0))
        _, deviation = self.statistics(u)
        return (self.boundary(u / deviation).to(deviation.dtype) / self.tau).sigmoid()

    def forward(self, z: Tensor, q: Tensor, c: Tensor | None) -> Tensor:
        """Coef_rate(z)·q + Coef_exchange(z)·c"""
        flux = self.rate(z) * q
        return torch.addcmul(flux, self.exchange(z), c) if self.exchange and c is not None else flux


class Update(nn.Module):
    """FFN_update(mix) + Coef_source(z0), for one side in one layer."""

    def __init__(self, config: HealHGNNConfig):
        super().__init__()
        self.update = FFN(config, config.hidden)
        self.source = Coef(config) if config.source else None

    def forward(self, mix: Tensor, z0: Tensor) -> Tensor:
        return self.update(mix) + self.source(z0) if self.source else self.update(mix)


class HealHGNN(Model):
    """x: [N, features]; H: N × M. Each layer updates both sides from the previous values:

    q = A (i·z);  c = μ·P z_other;  i = 1 − b
    mix = i·(A z + q + c) + b·(Coef_rate(z)·q + Coef_exchange(z)·c)
    z' = LayerNorm(FFN_update(mix) + Coef_source(z0))
    """

    Config = HealHGNNConfig

    def __init__(self, num_features: int, num_classes: int, config: HealHGNNConfig):
        super().__init__(num_features, num_classes, config)
        self.coupling = config.coupling
        self.input = InputLinear(num_features, config.hidden)
        self.dropout = Dropout(config.dropout)
        self.input_norm = nn.LayerNorm(config.hidden)
        updated = [
            ["node", "edge"] if config.coupling and layer < config.layers - 1 else ["node"]
            for layer in range(config.layers)
        ]
        self.exchangers = nn.ModuleDict({side: Exchanger(config) for side in updated[0] if config.boundary})
        self.layers = nn.ModuleList(
            nn.ModuleDict({side: Update(config) for side in sides}) for sides in updated
        )
        self.norms = nn.ModuleList(nn.LayerNorm(config.hidden) for _ in updated)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        P = {"node": H, "edge": H.T}
        v = F.gelu(self.dropout(self.input(x)))
        z = z0 = {"node": self.input_norm(v)}
        if self.coupling:
            z0["edge"] = self.input_norm(propagate(H.T, v))
        b = {
            side: exchanger.indicator(P[side], z0[side])  # type: ignore[operator]
            for side, exchanger in self.exchangers.items()
        }

        for layer, norm in zip(self.layers, self.norms, strict=True):
            rows = nodes if layer is self.layers[-1] else None  # the last layer has only the node side
            sent = {side: propagate(P[side].T, z[side]) for side in z}
            z = {
                side: norm(
                    update(self.mix(side, P[side], z[side], sent, b.get(side), rows), only(rows, z0[side]))
                )
                for side, update in layer.named_children()
            }
        return Output(self.output(z["node"]), z["node"])

    def mix(
        self,
        side: str,
        P: Incidence,
        z: Tensor,
        sent: dict[str, Tensor],
        b: Tensor | None,
        rows: Tensor | None,
    ) -> Tensor:
        """`sent` holds Pᵀz for each side."""
        c = only(rows, sent["edge" if side == "node" else "node"]) if self.coupling else None
        if c is not None and self.coupling != 1:
            c = self.coupling * c
        Az = only(rows, propagate(P, sent[side]))
        q = Az if b is None else only(rows, propagate(P, propagate(P.T, (1 - b) * z)))
        interior = Az + q if c is None else Az + q + c
        if b is None:
            return interior
        b = only(rows, b)
        return torch.addcmul((1 - b) * interior, b, self.exchangers[side](only(rows, z), q, c))

    @staticmethod
    def activations(config: HealHGNNConfig, nodes: int, edges: int, entries: int) -> float:
        # The last layer has no edge side, and only the training nodes.
        per_column = (
            27 * (nodes + edges) * (config.layers - 1) + 30 * nodes + (12 if config.layers > 1 else 4) * edges
        )
        return config.hidden * per_column + 8 * entries
