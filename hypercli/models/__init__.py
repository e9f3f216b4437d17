"""The models. To add one: a file, a line in MODELS and a preset."""

from hypercli.models.base import Features, Model, Output
from hypercli.models.bhygnn import BHyGNN
from hypercli.models.healhgnn import HealHGNN
from hypercli.models.mlp import MLP

MODELS: dict[str, type[Model]] = {
    "bhygnn": BHyGNN,
    "healhgnn": HealHGNN,
    "mlp": MLP,
}

__all__ = ["MODELS", "BHyGNN", "Features", "HealHGNN", "Model", "Output"]
