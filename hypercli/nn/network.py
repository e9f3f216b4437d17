"""Whole networks behind PyTorch Geometric's calling convention."""

from functools import partial
from typing import Any

from torch import Tensor

from hypercli.nn.base import Output
from hypercli.nn.external import network_class
from hypercli.nn.layer import HypergraphModule
from hypercli.ops import Incidence
from hypercli.settings import validated


class Network(HypergraphModule):
    """Any model by its name, with the settings that docs/settings.md lists for it.

    x: [N, in_channels]; hyperedge_index: [2, L], nodes above hyperedges.
    """

    def __init__(self, model: str, in_channels: int, out_channels: int, **settings: Any):
        super().__init__(in_channels)
        kind = network_class(model)
        config = validated(kind.Config, f"the module {model}", {"The arguments": settings})
        self._build = partial(kind, in_channels, out_channels, config)
        self.network = self._build()

    def reset_parameters(self) -> None:
        self.network.load_state_dict(self._build().state_dict())

    def forward(
        self,
        x: Tensor,
        hyperedge_index: Tensor | Incidence,
        *,
        num_edges: int | None = None,
        membership_weight: Tensor | None = None,
    ) -> Tensor:
        """The logits, [N, out_channels]."""
        return self.outputs(
            x, hyperedge_index, num_edges=num_edges, membership_weight=membership_weight
        ).logits

    def outputs(
        self,
        x: Tensor,
        hyperedge_index: Tensor | Incidence,
        *,
        num_edges: int | None = None,
        membership_weight: Tensor | None = None,
    ) -> Output:
        """Also the `embeddings`, and the `penalty` that BHyGNN adds to its loss."""
        with self.incidence(x, hyperedge_index, edges=num_edges, weights=membership_weight) as H:
            return self.network(x, H)


class BHyGNN(Network):
    def __init__(self, in_channels: int, out_channels: int, **settings: Any):
        super().__init__("bhygnn", in_channels, out_channels, **settings)


class HealHGNN(Network):
    def __init__(self, in_channels: int, out_channels: int, **settings: Any):
        super().__init__("healhgnn", in_channels, out_channels, **settings)
