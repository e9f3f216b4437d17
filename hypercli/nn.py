"""The models as ordinary modules, for a training loop of your own. They take PyTorch Geometric's format."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hypercli.errors import InputError
from hypercli.models import MODELS, Output
from hypercli.ops import Incidence, default_backend, using
from hypercli.training.config import build_config, config_class


class Network(nn.Module):
    """Any model by its name, with the settings that docs/presets.md lists for it.

    x: [N, in_channels]; hyperedge_index: [2, L], nodes above hyperedges. For {0, 1, 2} and {2, 3}::

        tensor([[0, 1, 2, 2, 3],
                [0, 0, 0, 1, 1]])
    """

    def __init__(self, model: str, in_channels: int, out_channels: int, **settings: Any):
        super().__init__()
        if of_training := settings.keys() & config_class(model).model_fields.keys() - _own_settings(model):
            raise InputError(
                f"{min(of_training)} is a setting of `hyper train`, not of the module. Leave it out."
            )
        config = build_config(model, {"The arguments": settings})
        self._build = partial(
            MODELS[model],
            in_channels,
            out_channels,
            MODELS[model].Config(**config.model_dump(include=_own_settings(model))),
        )
        self.network = self._build()
        self._structure: tuple[Tensor, tuple[int, int | None, bool], Incidence, str] | None = None

    def reset_parameters(self) -> None:
        self.network.load_state_dict(self._build().state_dict())

    def forward(self, x: Tensor, hyperedge_index: Tensor, *, num_edges: int | None = None) -> Tensor:
        """The logits, [N, out_channels]."""
        return self.outputs(x, hyperedge_index, num_edges=num_edges).logits

    def outputs(self, x: Tensor, hyperedge_index: Tensor, *, num_edges: int | None = None) -> Output:
        """Also the `embeddings`, and the `penalty` that BHyGNN adds to its loss."""
        H, backend = self._indexed(hyperedge_index, len(x), num_edges)
        with (
            torch.cuda.device_of(x),
            using(backend if x.dtype in (torch.float32, torch.bfloat16) else "torch"),
        ):
            return self.network(x, H)

    def _indexed(self, index: Tensor, nodes: int, edges: int | None) -> tuple[Incidence, str]:
        """Sorting the index costs more than a small layer, so the last one is kept."""
        kept, key = self._structure, (nodes, edges, torch.is_inference_mode_enabled())
        if not (kept and kept[1] == key and kept[0].device == index.device and torch.equal(kept[0], index)):
            if index.dim() != 2 or len(index) != 2 or index.is_floating_point():
                raise InputError("hyperedge_index must be integers of shape [2, L]: nodes, then hyperedges.")
            count = edges if edges is not None else int(index[1].max()) + 1 if index.numel() else 0
            H = Incidence(index[0], index[1], (nodes, count))
            kept = self._structure = (
                index.clone(),
                key,
                H,
                default_backend(index.device, long_job=True),
            )
        return kept[2], kept[3]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_structure": None}


class BHyGNN(Network):
    def __init__(self, in_channels: int, out_channels: int, **settings: Any):
        super().__init__("bhygnn", in_channels, out_channels, **settings)


class HealHGNN(Network):
    def __init__(self, in_channels: int, out_channels: int, **settings: Any):
        super().__init__("healhgnn", in_channels, out_channels, **settings)


def _own_settings(model: str) -> set[str]:
    return set(MODELS[model].Config.model_fields) - {"gate_evidence"}  # which is fitted to a dataset
