"""ED-HNN: Wang et al., "Equivariant Hypergraph Diffusion Neural Operators" (ICLR 2023).

φ, ρ and ψ have one layer each. A linear ρ splits into a term from each side, so no tensor is [L, hidden].
"""

from pydantic import Field
from torch import Tensor, nn

from hypercli.models.base import Features, InputLinear, LayeredSettings, Model, Output, only
from hypercli.ops import Dropout, Incidence, affine, layer_norm, relu, row_mean


class EDHNNConfig(LayeredSettings):
    restart: float = Field(0.5, ge=0, le=1)  # α


class EDHNN(Model):
    """All layers share their weights:

    m_e = mean of φ(LayerNorm(h_u)) over e's members;  m_v = mean of ρ([h_v ‖ m_e]) over v's hyperedges
    h' = Dropout(ReLU(ψ(LayerNorm((1 − α) m_v + α h0))))
    """

    Config = EDHNNConfig

    def __init__(self, num_features: int, num_classes: int, config: EDHNNConfig):
        super().__init__(num_features, num_classes, config)
        self.layers, self.restart, hidden = config.layers, config.restart, config.hidden
        self.input = InputLinear(num_features, hidden)
        self.phi_norm, self.phi = nn.LayerNorm(hidden), nn.Linear(hidden, hidden)
        self.rho_node, self.rho_edge = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden, bias=False)
        self.psi_norm, self.psi = nn.LayerNorm(hidden), nn.Linear(hidden, hidden)
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(hidden, num_classes)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        h = h0 = relu(self.input.affine(x), self.dropout)
        has_hyperedge = H.degree[:, None] > 0
        for _ in range(self.layers):
            m_edge = row_mean(H.T, self.phi(layer_norm(self.phi_norm, h)))
            m_node = self.rho_node(h) * has_hyperedge + row_mean(H, self.rho_edge(m_edge))
            h = relu(affine(self.psi, layer_norm(self.psi_norm, m_node.lerp(h0, self.restart))), self.dropout)
        h = only(nodes, h)
        return Output(self.output(h), h)
