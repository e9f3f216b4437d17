"""From a model's name to its class: ours, an installed package's, or `module:Class`.

Nothing is imported until it is asked for, so that listing the names needs no torch.
"""

import hashlib
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from pathlib import Path

from hypercli.errors import InputError, StorageError, first_line, suggestion
from hypercli.io.files import cache_root, sha256, whole_file

# A class is a network (a `Model`, or any module in PyTorch Geometric's convention) or a `Predictor`.
MODELS = {
    "auto": "hypercli.predictors.auto:Auto",
    "bhygnn": "hypercli.nn.bhygnn:BHyGNN",
    "healhgnn": "hypercli.nn.healhgnn:HealHGNN",
    "mlp": "hypercli.nn.mlp:MLP",
    "hgnn": "hypercli.nn.hgnn:HGNN",
    "hypergcn": "hypercli.nn.hypergcn:HyperGCN",
    "hnhn": "hypercli.nn.hnhn:HNHN",
    "hcha": "hypercli.nn.hcha:HCHA",
    "unigcnii": "hypercli.nn.unigcnii:UniGCNII",
    "alldeepsets": "hypercli.nn.alldeepsets:AllDeepSets",
    "allsettransformer": "hypercli.nn.allsettransformer:AllSetTransformer",
    "edhnn": "hypercli.nn.edhnn:EDHNN",
    "sheafhgnn": "hypercli.nn.sheafhgnn:SheafHyperGNN",
    "hygcl": "hypercli.nn.hygcl:HyGCL",
    "hypeboy": "hypercli.nn.hypeboy:HypeBoy",
    "phenomnn": "hypercli.nn.phenomnn:PhenomNN",
    "tfhnn": "hypercli.nn.tfhnn:TFHNN",
    "deephgnn": "hypercli.nn.deephgnn:DeepHGNN",
    "framehgnn": "hypercli.nn.framehgnn:FrameHGNN",
    "khgnn": "hypercli.nn.khgnn:KHGNN",
    "senshnn": "hypercli.nn.senshnn:SensHNN",
    "hds": "hypercli.nn.hds:HDS",
    "trees": "hypercli.predictors.trees:Trees",
    "linear": "hypercli.predictors.linear:Linear",
    "propagation": "hypercli.predictors.propagation:Propagation",
}
SUMMARIES = {
    "auto": "Trains several of the models below and blends them. It is the default.",
    "bhygnn": "BHyGNN (Ma et al.) learns gates that choose which memberships carry messages.",
    "healhgnn": "HealHGNN (Sun et al., 2026) adapts its diffusion at learned boundaries.",
    "mlp": "A multilayer perceptron, the control that sees a node's own features only.",
    "hgnn": "HGNN (Feng et al., 2019) is the spectral convolution on a hypergraph.",
    "hypergcn": "HyperGCN (Yadati et al., 2019) replaces each hyperedge by a few edges.",
    "hnhn": "HNHN (Dong et al., 2020) gives hyperedges their own weights and activation.",
    "hcha": "HCHA (Bai et al., 2021) takes means over hyperedges, here without attention.",
    "unigcnii": "UniGCNII (Huang and Yang, 2021) feeds the input to every layer of a deep network.",
    "alldeepsets": "AllDeepSets (Chien et al., 2022) pools members and hyperedges with Deep Sets.",
    "allsettransformer": "AllSetTransformer (Chien et al., 2022) pools members and hyperedges by attention.",
    "edhnn": "ED-HNN (Wang et al., 2023) repeats one equivariant diffusion step.",
    "sheafhgnn": "SheafHyperGNN (Duta et al., 2023) diffuses along learned signed weights.",
    "hygcl": "HyGCL-AdT (Qian et al., 2024) adds a contrastive loss to AllDeepSets.",
    "hypeboy": "HypeBoy (Kim et al., 2024) pre-trains UniGCNII without labels.",
    "phenomnn": "PhenomNN (Wang et al., 2023) descends an energy of smoothness.",
    "tfhnn": "TF-HNN (Tang et al., 2024) runs a perceptron on smoothed features.",
    "deephgnn": "Deep-HGNN (Chen et al., 2022) is a deep convolution. Built from a description.",
    "framehgnn": "FrameHGNN (Li et al., 2025) filters with tight framelets. Built from a description.",
    "khgnn": "KHGNN (Xie et al., 2025) sends messages along paths. Built from a description.",
    "senshnn": "SensHNN (Yadati, 2024) mixes walks of several lengths. Built from a description.",
    "hds": "HDS (Yan et al., 2024) alternates control and diffusion. Built from a description.",
    "trees": "Gradient-boosted trees (LightGBM) on the columns and on inputs from the groups.",
    "linear": "Logistic or linear regression on the columns and on inputs from the groups.",
    "propagation": "Spreads the known labels through the groups, and reads no columns.",
}
ENTRY_POINT_GROUP = "hypercli.models"
_PATH = r"\w+(\.\w+)*:\w+"


def model_names() -> list[str]:
    return list(_paths())


def list_models() -> dict[str, str]:
    """Each model's name, with a sentence about it."""
    return {name: SUMMARIES.get(name, f"An installed package's {path}.") for name, path in _paths().items()}


def is_path(name: str) -> bool:
    return bool(re.fullmatch(_PATH, name))


def name_of(model: str | type) -> str:
    """Python callers may pass the class itself."""
    if isinstance(model, str):
        return model
    if not isinstance(model, type) or vars(sys.modules[model.__module__]).get(model.__name__) is not model:
        raise InputError("Pass the model's name, or a class that is defined at the top level of a module.")
    return f"{model.__module__}:{model.__name__}"


def model_class(name: str) -> type:
    """For a name that the user gave. One that a run folder gives must pass `require_trusted` first."""
    if not (path := _paths().get(name, name * is_path(name))):
        raise InputError(
            f"Unknown model {name!r}. {suggestion(name, model_names())} Your own is module:Class."
        )
    module_name, _, attribute = path.partition(":")
    if is_path(name) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a stray file shadows no library
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InputError(
            f"Cannot import {module_name} for the model {name!r}: {first_line(error)}. "
            "Run hyper in the folder that holds it, or install it."
        ) from error
    if not isinstance(found := getattr(module, attribute, None), type):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise InputError(f"{module_name} has no class {attribute!r}. {suggestion(attribute, classes)}")
    if is_path(name) and (receipt := _receipt(name)) and not receipt.exists():
        with suppress(StorageError), whole_file(receipt) as draft:  # a cache may be read-only
            draft.write_text(name, encoding="utf-8")
    return found


def require_trusted(name: str, run: Path, named: Collection[str]) -> None:
    """Importing a module runs it. So the user must name it, now or earlier, or have imported it already."""
    if not is_path(name) or name in named:
        return
    module_name, _, attribute = name.partition(":")
    if attribute in getattr(sys.modules.get(module_name), "__dict__", ()):
        return
    if not ((receipt := _receipt(name)) and receipt.exists()):
        raise InputError(
            f"{run} was trained with the model {name}, and opening it would run the code of {module_name}. "
            f"If you trust that module, add --model {name}."
        )


def source_digest(name: str) -> str | None:
    """Of the file that defines a model which is not ours, and so may change between two commands."""
    file = None if name in MODELS else getattr(sys.modules[model_class(name).__module__], "__file__", None)
    return sha256(Path(file)) if file else None


def _paths() -> dict[str, str]:
    """A package cannot take the name of one of ours."""
    return MODELS | {name: path for name, path in _registered().items() if name not in MODELS}


@cache
def _registered() -> dict[str, str]:
    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=ENTRY_POINT_GROUP)}


def _receipt(name: str) -> Path | None:
    """Records that the user has named this class in this place. Finding the place imports nothing."""
    spec = PathFinder.find_spec(re.split("[.:]", name)[0], [*sys.path, str(Path.cwd())])
    if spec is None or not (place := spec.origin or next(iter(spec.submodule_search_locations or ()), None)):
        return None
    return (
        cache_root() / "models" / hashlib.sha256(f"{name} {Path(place).resolve()}".encode()).hexdigest()[:32]
    )
