"""SheafHyperGNN with diagonal maps: Duta et al., "Sheaf Hypergraph Networks" (NeurIPS 2023).

A node's `hidden` columns are a stalk of `heads` rows. M is never built: two sparse products apply it, and its
diagonal is a sum per node. The maps' input is normalised on each side apart, so no tensor is [L, hidden].
"""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from hypercli.nn.base import AttentionSettings, Features, InputLinear, Model, Output, only, plus
from hypercli.ops import Dropout, Incidence, at_cols, at_rows, normalised_weight, row_mean, segment_sum, spmm

INITIAL_MAP_BIAS = 2.0


class SheafConfig(AttentionSettings):
    heads: int = Field(4, ge=1, description="The number of rows of a stalk (d), which must divide `hidden`.")


def _normed_linear(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, outputs))


class SheafHyperGNN(Model):
    """One sheaf serves all layers. With x_v the mean of v's stalk rows, and x_e that of e's members:

        F_ve = H_ve · tanh(Linear(LayerNorm(x_v)) + Linear(LayerNorm(x_e)))       a number per stalk row
        M = Dv^-½ F De^-1 Fᵀ Dv^-½;  Z' = (I + M − 2 diag(M)) Linear(LayerNorm(Z))   for each stalk row

    ELU and dropout come between the layers.
    """

    Config = SheafConfig
    has_edge_states = True

    def __init__(self, num_features: int, num_classes: int, config: SheafConfig):
        super().__init__(num_features, num_classes, config)
        self.stalk = config.heads, (width := config.hidden // config.heads)
        self.input = InputLinear(num_features, config.hidden)
        self.node_map, self.edge_map = (_normed_linear(width, config.heads) for _ in range(2))
        # Maps near 1 start it as a plain convolution. Around 0, each message would have a random sign.
        nn.init.constant_(self.edge_map.get_parameter("1.bias"), INITIAL_MAP_BIAS)
        self.layers = nn.ModuleList(_normed_linear(width, width) for _ in range(config.layers))
        self.dropout = Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, num_classes)

    def forward(
        self,
        x: Tensor | Features,
        H: Incidence,
        nodes: Tensor | None = None,
        edge_embedding: Tensor | None = None,
    ) -> Output:
        z = self.input.affine(x).value()
        x_node, x_edge = (
            side.unflatten(1, self.stalk).mean(1) for side in (z, plus(row_mean(H.T, z), edge_embedding))
        )
        maps = (at_rows(H, self.node_map(x_node)) + at_cols(H, self.edge_map(x_edge))).tanh()
        factor = maps * H.derived(normalised_weight, torch.promote_types(z.dtype, torch.float32))
        transposed = H.T.ordered(factor, reorder=True)
        own_share = 1 - 2 * segment_sum(H, factor.square())[:, :, None]
        for number, layer in enumerate(self.layers):
            stalks = layer((self.dropout(F.elu(z)) if number else z).unflatten(1, self.stalk))
            z = spmm(H, spmm(H.T, stalks.flatten(1), transposed), factor)
            z = z + (own_share.to(z.dtype) * stalks).flatten(1)
        z = only(nodes, z)
        return Output(self.output(z), z)
