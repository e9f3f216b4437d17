"""HypeBoy: Kim et al., "Generative Self-Supervised Representation Learning on Hypergraphs" (ICLR 2024).

- In a step each hyperedge leaves out one random member, not each in turn, and counts once per member.
- That member competes with a sample of the nodes, whose sum is scaled up to stand for all of them.
- The rebuilt features are never formed, since their cosines follow from the decoder's last matrix.
"""

import math
from typing import Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from hypercli.nn.base import Features, InputLinear, Output, Phase
from hypercli.nn.corruption import coin_flips, negatives, without_hyperedges
from hypercli.nn.unigcnii import UniGCNII, UniGCNIIConfig
from hypercli.ops import Affine, Dropout, Incidence, segment_sum, spmm, uniform

# The shares that each phase hides.
WARM_UP_NODES, WARM_UP_HYPEREDGES = 0.5, 0.2
FILLING_FEATURES, FILLING_HYPEREDGES = 0.4, 0.9


class HypeBoyConfig(UniGCNIIConfig):
    warm_up: float = Field(
        0.3, ge=0, lt=1, description="The share of `epochs` spent on pre-training to rebuild masked features."
    )
    filling: float = Field(
        0.2,
        ge=0,
        lt=1,
        description="The share of `epochs` then spent on pre-training to find a hyperedge's missing member.",
    )

    @model_validator(mode="after")
    def _epochs_remain(self) -> Self:
        if self.warm_up + self.filling >= 1:
            raise ValueError("warm_up and filling are shares of the epochs, and must sum to less than 1")
        return self


class Pretext(nn.Module):
    """What only pre-training uses."""

    def __init__(self, num_features: int, config: HypeBoyConfig):
        super().__init__()
        hidden = config.hidden
        self.input_token, self.hidden_token = (nn.Parameter(torch.zeros(hidden)) for _ in range(2))
        self.decoder = UniGCNII(hidden, hidden, config)
        self.to_features = InputLinear(num_features, hidden, bias=False)  # transposed, it gives the features
        self.feature_mask = Dropout(FILLING_FEATURES)
        self.node_head, self.set_head = (
            nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden)) for _ in range(2)
        )

    def cosines(self, x: Features, h: Tensor) -> Tensor:
        """Between each row of x and of h W: [N, 1]."""
        W, squares = self.to_features.weight, x.dense.square().sum(1, keepdim=True)
        if x.pattern is not None and x.values is not None:
            squares = squares + segment_sum(x.pattern, x.values.square())
        product, rebuilt_squares = (
            (h.to(squares.dtype) * other).sum(1, keepdim=True)
            for other in (self.to_features.affine(x).product, h @ (W @ W.T))
        )
        return product * (squares * rebuilt_squares).clamp(min=1e-12).rsqrt()


class HypeBoy(UniGCNII):
    """UniGCNII with dropout on the features too. Its encoder first trains without labels, in two phases."""

    Config = HypeBoyConfig

    def __init__(self, num_features: int, num_classes: int, config: HypeBoyConfig):
        super().__init__(num_features, num_classes, config)
        self.config, self.pretext = config, Pretext(num_features, config)

    def pretraining(self) -> list[Phase]:
        return [Phase(self.config.warm_up, self.warm_up_loss), Phase(self.config.filling, self.filling_loss)]

    def warm_up_loss(self, x: Features, H: Incidence) -> Tensor:
        """One less the cosine between a masked node's features and those that the decoder gives it."""
        pretext, is_masked = self.pretext, coin_flips(H.shape[0], WARM_UP_NODES, H.rows.device)
        H = without_hyperedges(H, WARM_UP_HYPEREDGES)
        product, bias = self.input.affine(x.map(self.dropout))
        z = self.encoded(Affine(product.where(~is_masked, pretext.input_token.to(product.dtype)), bias), H)
        h = pretext.decoder(z.where(~is_masked, pretext.hidden_token.to(z.dtype)), H).logits
        return ((1 - pretext.cosines(x, h)) * is_masked).sum() / is_masked.sum().clamp(min=1)

    def filling_loss(self, x: Features, H: Incidence) -> Tensor:
        """The cross-entropy of finding a hyperedge's missing member by its cosine to the sum of the rest."""
        pretext, E, device = self.pretext, H.T, H.rows.device
        x = x.map(pretext.feature_mask).map(self.dropout)
        z = self.encoded(self.input.affine(x), without_hyperedges(H, FILLING_HYPEREDGES))
        left_out = E.offsets[:-1] + (uniform(E.shape[0], device) * E.counts).int()
        is_missing = (torch.arange(E.num_entries, device=device) == left_out[E.rows])[:, None].to(z.dtype)
        keys = F.normalize(pretext.node_head(z).to(x.dense.dtype))
        queries = F.normalize(pretext.set_head(spmm(E, z, 1 - is_missing)).to(keys.dtype))
        scores = (queries @ keys.index_select(0, negatives(keys)).T).to(keys.dtype)
        log_total = scores.logsumexp(1) + math.log(len(keys) / scores.shape[1])
        members = E.degree * (E.counts > 1)
        missing = F.normalize(spmm(E, keys, is_missing))  # on a sample, the product scales it up
        losses = log_total - (queries * missing).sum(1)
        return (members * losses).sum() / members.sum().clamp(min=1)

    def forward(self, x: Tensor | Features, H: Incidence, nodes: Tensor | None = None) -> Output:
        return super().forward((Features(x) if isinstance(x, Tensor) else x).map(self.dropout), H, nodes)
