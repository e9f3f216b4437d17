"""The models. To add one: a file, a line in MODELS and a preset."""

from hypercli.models.alldeepsets import AllDeepSets
from hypercli.models.allsettransformer import AllSetTransformer
from hypercli.models.base import Features, Model, Output
from hypercli.models.bhygnn import BHyGNN
from hypercli.models.edhnn import EDHNN
from hypercli.models.hcha import HCHA
from hypercli.models.healhgnn import HealHGNN
from hypercli.models.hgnn import HGNN
from hypercli.models.hnhn import HNHN
from hypercli.models.hypergcn import HyperGCN
from hypercli.models.mlp import MLP
from hypercli.models.unigcnii import UniGCNII

MODELS: dict[str, type[Model]] = {
    "bhygnn": BHyGNN,
    "healhgnn": HealHGNN,
    "mlp": MLP,
    "hgnn": HGNN,
    "hypergcn": HyperGCN,
    "hnhn": HNHN,
    "hcha": HCHA,
    "unigcnii": UniGCNII,
    "alldeepsets": AllDeepSets,
    "allsettransformer": AllSetTransformer,
    "edhnn": EDHNN,
}

__all__ = ["MODELS", "BHyGNN", "Features", "HealHGNN", "Model", "Output"]
