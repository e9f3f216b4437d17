"""ED-HNN: Wang et al., "Equivariant Hypergraph Diffusion Neural Operators" (ICLR 2023).

φ, ρ and ψ have one layer each. A linear ρ splits into a term from each side, so no tensor is [L, hidden].
"""

from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, LayeredSettings, Model, Output, Restart, only, plus
from hypercli.nn.layer import HypergraphModule, layer_config
from hypercli.ops import Dropout, Incidence, affine, layer_norm, relu, row_mean


class EDHNNConfig(LayeredSettings):
    restart: Restart = 0.5


def _has_hyperedge(H: Incidence) -> Tensor:
    return H.degree[:, None] > 0


class Diffusion(nn.Module):
    """φ, ρ and ψ. A base class and not a part, because stored runs name them at the network's top level."""

    def add_operators(self, config: EDHNNConfig) -> None:
        self.restart, hidden = config.restart, config.hidden
        self.phi_norm, self.phi = nn.LayerNorm(hidden), nn.Linear(hidden, hidden)
        self.rho_node, self.rho_edge = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden, bias=False)
        self.psi_norm, self.psi = nn.LayerNorm(hidden), nn.Linear(hidden, hidden)
        self.dropout = Dropout(config.dropout)

    def diffused(self, H: Incidence, h: Tensor, h0: Tensor, edge_embedding: Tensor | None = None) -> Tensor:
        m_edge = plus(row_mean(H.T, self.phi(layer_norm(self.phi_norm, h))), edge_embedding)
        m_node = self.rho_node(h) * H.pattern.derived(_has_hyperedge) + row_mean(H, self.rho_edge(m_edge))
        mixed = m_node.lerp(h0.to(m_node.dtype), self.restart)
        return relu(affine(self.psi, layer_norm(self.psi_norm, mixed)), self.dropout)


class EDHNNConv(HypergraphModule, Diffusion):
    """The layer of Wang et al., "Equivariant Hypergraph Diffusion Neural Operators".

        m_e = mean of φ(LayerNorm(x_u)) over e's members;  m_v = mean of ρ([x_v ‖ m_e]) over v's hyperedges
        x' = Dropout(ReLU(ψ(LayerNorm((1 − α) m_v + α x0))))

    Args:
        channels: The width of x and x'.
        restart: α, the share of the initial embedding x0.
        dropout: The dropout rate.

    Shapes:
        x, the result, and x0 (by default x): [N, channels]; hyperedge_index: [2, L].
    """

    def __init__(self, channels: int, *, restart: float = 0.5, dropout: float = 0.0):
        super().__init__(channels)
        self.add_operators(layer_config(EDHNNConfig, channels, restart=restart, dropout=dropout))

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Tensor | Incidence,
        x0: Tensor | None = None,
        *,
        membership_weight: Tensor | None = None,
    ) -> Tensor:
        with self.incidence(x, hyperedge_index, x0, weights=membership_weight) as H:
            return self.diffused(H, x, x if x0 is None else x0)


class EDHNN(Model, Diffusion):
    """One EDHNNConv applied `layers` times, between a linear embedding and a linear classifier."""

    Config = EDHNNConfig
    has_edge_states = True

    def __init__(self, num_features: int, num_classes: int, config: EDHNNConfig):
        super().__init__(num_features, num_classes, config)
        self.layers = config.layers
        self.input = InputLinear(num_features, config.hidden)
        self.add_operators(config)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        h = h0 = relu(self.input.affine(x), self.dropout)
        for _ in range(self.layers):
            h = self.diffused(H, h, h0, edge_embedding)
        h = only(nodes, h)
        return Output(self.output(h), h)
