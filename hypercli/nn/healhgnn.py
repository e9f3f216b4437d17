"""HealHGNN: Sun et al., "Heterophily-Agnostic Hypergraph Neural Networks with Riemannian Local Exchanger".

With B = Dv^-½ H De^-½, the node side has P = B and the edge side P = Bᵀ; A = P Pᵀ.

- One side's Pᵀz is both the first hop of its own A z and the other side's coupling term, so it is
  computed once.
- Only the nodes are classified. An edge update that cannot reach them is not built.
"""

from collections.abc import Callable, Iterable

import torch
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import (
    DropoutRate,
    Explained,
    Features,
    Hidden,
    InputLinear,
    Layers,
    Model,
    Output,
    only,
    plus,
)
from hypercli.nn.layer import HypergraphModule, LayerOutput, layer_config
from hypercli.nn.statistics import ColumnStatistics
from hypercli.ops import (
    Affine,
    Dropout,
    Incidence,
    Recompute,
    affine,
    gelu,
    layer_norm,
    propagate,
    recomputable,
    robin_mix,
)
from hypercli.settings import Settings

Sides = dict[str, Tensor]  # by "node" and "edge"
# From a layer's number, the nodes before and after it, H, and the rows that it computed: their new states.
Shortcut = Callable[[int, Tensor, Tensor, Incidence, Tensor | None], Tensor]


class HealHGNNConfig(Settings):
    layers: Layers = 3
    hidden: Hidden = 128
    dropout: DropoutRate = 0.35
    tau: float = Field(
        0.5,
        gt=0,
        description="The temperature of the sigmoid that tells boundary from interior; a lower one decides "
        "more sharply (τ).",
    )
    coupling: float = Field(
        1.0,
        ge=0,
        description="The strength of the exchange between nodes and hyperedges; 0 is the ablation without "
        "it (μ).",
    )
    boundary: bool = Field(
        True,
        description="Whether the network learns which nodes and hyperedges are on a boundary; otherwise all "
        "are interior.",
    )
    source: bool = Field(
        True, description="Whether every layer receives the input embedding again as a source term."
    )


class FFN(nn.Module):
    """Dropout(second(GELU(Dropout(first(z)))))"""

    def __init__(self, config: HealHGNNConfig, width_out: int):
        super().__init__()
        self.first = nn.Linear(config.hidden, config.hidden)
        self.second = nn.Linear(config.hidden, width_out)
        self.dropout = Dropout(config.dropout)

    def inner(self, z: Tensor) -> Affine:
        def rest(*first: Tensor) -> Affine:
            return affine(self.second, gelu(Affine(*first), self.dropout))

        return recomputable(rest, *affine(self.first, z), at=Recompute.ACTIVATIONS)

    def forward(self, z: Tensor) -> Tensor:
        return self.dropout(self.inner(z).value())


class Coef(FFN):
    """LayerNorm(second(GELU(Dropout(first(z)))))"""

    def __init__(self, config: HealHGNNConfig):
        super().__init__(config, config.hidden)
        self.norm = nn.LayerNorm(config.hidden)

    def forward(self, z: Tensor) -> Tensor:
        return layer_norm(self.norm, self.inner(z))


class Exchanger(nn.Module):
    """What one side shares between layers: where its boundary lies, and how heat crosses it."""

    def __init__(self, config: HealHGNNConfig):
        super().__init__()
        self.tau = config.tau
        self.statistics = ColumnStatistics(config.hidden)
        self.boundary = FFN(config, 1)
        self.rate = Coef(config)
        self.exchange = Coef(config) if config.coupling else None

    def indicator(self, z0: Tensor, P: Incidence) -> Tensor:
        """b = sigmoid(FFN(u / std(u)) / τ) with u = A z0: [rows, hidden] → [rows, 1]."""
        u = propagate(P, propagate(P.T, z0))
        logit = self.boundary(self.statistics.standardise(u, centre=False))
        return (logit.to(self.statistics.mean.dtype) / self.tau).sigmoid()

    def forward(self, z: Tensor, b: Tensor, Az: Tensor, q: Tensor, c: Tensor) -> Tensor:
        """i·(A z + q + c) + b·(Coef_rate(z)·q + Coef_exchange(z)·c)"""
        return robin_mix(b, Az, q, c, self.rate(z), self.exchange(z) if self.exchange else c)


class Update(nn.Module):
    """LayerNorm(FFN_update(mix) + Coef_source(z0)), for one side in one layer."""

    def __init__(self, config: HealHGNNConfig):
        super().__init__()
        self.update = FFN(config, config.hidden)
        self.source = Coef(config) if config.source else None

    def forward(self, mix: Tensor, z0: Tensor, norm: nn.LayerNorm) -> Tensor:
        source = self.source(z0) if self.source else None
        return layer_norm(norm, self.update.inner(mix), plus=source, dropout=self.update.dropout)


def _indicators(H: Incidence, z0: Sides, exchangers: nn.ModuleDict, sides: Iterable[str]) -> Sides:
    """b for each of these sides that has a boundary."""
    P = {"node": H, "edge": H.T}
    return {
        side: recomputable(exchangers[side].indicator, z0[side], P[side])  # type: ignore[arg-type]
        for side in sides
        if side in exchangers
    }


def _convolved(
    H: Incidence, z: Sides, z0: Sides, b: Sides, exchangers: nn.ModuleDict, updates: nn.Module,
    norm: nn.Module, coupling: float, rows: Tensor | None = None,
) -> Sides:  # fmt: skip
    """z' for each side that has an update."""
    P = {"node": H, "edge": H.T}
    sent = {side: propagate(P[side].T, z[side]) for side in z}

    def step(z: Tensor, z0: Tensor, b: Tensor | None, sent: Sides, P: Incidence, side: str) -> Tensor:
        Az = only(rows, propagate(P, sent[side]))
        c = only(rows, sent["edge" if side == "node" else "node"]) if coupling else torch.zeros_like(Az)
        if coupling not in (0, 1):
            c = coupling * c
        if b is None:
            mix = 2 * Az + c  # q = A z where all is interior
        else:
            q = only(rows, propagate(P, propagate(P.T, (1 - b).to(z.dtype) * z)))
            mix = exchangers[side](only(rows, z), only(rows, b), Az, q, c)
        return updates.get_submodule(side)(mix, only(rows, z0), norm)

    return {
        side: recomputable(step, z[side], z0[side], b.get(side), sent, P[side], side)
        for side, _ in updates.named_children()
    }


class HealHGNNConv(HypergraphModule):
    """The layer of Sun et al., "Heterophily-Agnostic Hypergraph Neural Networks with Riemannian Local
    Exchanger". Each side is updated from the previous values of both:

        b = sigmoid(FFN(u / std(u)) / τ) with u = A z0;  i = 1 − b
        q = A (i·z);  c = μ·P z_other
        mix = i·(A z + q + c) + b·(Coef_rate(z)·q + Coef_exchange(z)·c)
        z' = LayerNorm(FFN_update(mix) + Coef_source(z0))

    Args:
        channels: The width of the node and hyperedge states.
        tau: τ, the temperature of the boundary indicator b.
        coupling: μ, the weight of the other side.
        dropout: The dropout rate.
        boundary: If false, b = 0.
        source: Whether the source term is added.
        update_hyperedges: Whether the hyperedges are updated too, for a later layer to read.

    Shapes:
        x, the result, and x0 (by default x): [N, channels]; hyperedge_index: [2, L];
        hyperedge_attr (by default Bᵀx) and hyperedge_attr0 (by default hyperedge_attr): [M, channels].
    """

    def __init__(
        self, channels: int, *, tau: float = 0.5, coupling: float = 1.0, dropout: float = 0.0,
        boundary: bool = True, source: bool = True, update_hyperedges: bool = False,
    ):  # fmt: skip
        super().__init__(channels)
        config = layer_config(
            HealHGNNConfig, channels, tau=tau, coupling=coupling, dropout=dropout, source=source
        )
        self.coupling, sides = coupling, ["node", "edge"] if update_hyperedges else ["node"]
        self.exchangers = nn.ModuleDict({side: Exchanger(config) for side in sides if boundary})
        self.updates = nn.ModuleDict({side: Update(config) for side in sides})
        self.norm = nn.LayerNorm(channels)

    def forward(
        self, x: Tensor, hyperedge_index: Tensor | Incidence, hyperedge_attr: Tensor | None = None,
        x0: Tensor | None = None, hyperedge_attr0: Tensor | None = None,
        *, membership_weight: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        states = hyperedge_attr, x0, hyperedge_attr0
        return self.outputs(x, hyperedge_index, *states, membership_weight=membership_weight).nodes

    def outputs(
        self, x: Tensor, hyperedge_index: Tensor | Incidence, hyperedge_attr: Tensor | None = None,
        x0: Tensor | None = None, hyperedge_attr0: Tensor | None = None,
        *, membership_weight: Tensor | None = None,
    ) -> LayerOutput:  # fmt: skip
        """Also the hyperedges' states, which change only with `update_hyperedges`."""
        with self.incidence(
            x, hyperedge_index, x0, [hyperedge_attr, hyperedge_attr0], weights=membership_weight
        ) as H:
            z = {"node": x, "edge": propagate(H.T, x) if hyperedge_attr is None else hyperedge_attr}
            given = {"node": x0, "edge": hyperedge_attr0}
            z0 = z | {side: state for side, state in given.items() if state is not None}
            b = _indicators(H, z0, self.exchangers, self.updates)
            z |= _convolved(H, z, z0, b, self.exchangers, self.updates, self.norm, self.coupling)
        return LayerOutput(z["node"], z["edge"])


class HealHGNN(Model):
    """x: [N, features]; H: N × M. Its HealHGNNConv layers share their exchangers, and so one b per side."""

    Config = HealHGNNConfig
    has_edge_states = True
    explained = Explained(
        "Boundary",
        "b near 1 marks a boundary node, and near 0 an interior one.",
        "boundary indicator b",
        False,
    )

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
        self.shortcut: Shortcut | None = None  # the paper has none

    @classmethod
    def hops(cls, config: HealHGNNConfig) -> int:
        return 2 * (config.layers + config.boundary)  # a neighbour's b depends on its own neighbours

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        v = gelu(self.input.affine(x), self.dropout)
        z = z0 = {"node": layer_norm(self.input_norm, v)}
        if self.coupling:
            z0["edge"] = layer_norm(self.input_norm, plus(propagate(H.T, v), edge_embedding))
        b = _indicators(H, z0, self.exchangers, self.exchangers)

        states = []
        for number, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            rows = nodes if layer is self.layers[-1] else None  # the last layer has only the node side
            before, z = z, _convolved(H, z, z0, b, self.exchangers, layer, norm, self.coupling, rows)
            if self.shortcut:
                z["node"] = self.shortcut(number, before["node"], z["node"], H, rows)
            states.append(z["node"])
        return Output(self.output(z["node"]), z["node"], states=tuple(states))

    def explain(self, x: Tensor | Features, H: Incidence, **extras: Tensor) -> dict[str, Tensor]:
        """Each node's boundary indicator b."""
        if "node" not in self.exchangers:
            return {}
        z0 = layer_norm(self.input_norm, gelu(self.input.affine(x)))
        return {"boundary": self.exchangers["node"].indicator(z0, H)[:, 0]}  # type: ignore[operator]
