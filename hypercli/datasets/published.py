"""The accuracies that the papers report, and the protocols under which they measured them."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from hypercli.data.dataset import Dataset
from hypercli.data.protocol import Protocol
from hypercli.data.scores import Spread
from hypercli.settings import RunSettings

PUBLISHED_RUNS = 10  # behind every mean, in both papers
# How the papers spell the models that key their rows.
SPELLING = {
    "bhygnn": "BHyGNN", "healhgnn": "HealHGNN", "mlp": "MLP", "hgnn": "HGNN", "hypergcn": "HyperGCN",
    "hnhn": "HNHN", "hcha": "HCHA", "unigcnii": "UniGCNII", "alldeepsets": "AllDeepSets",
    "allsettransformer": "AllSetTransformer", "edhnn": "ED-HNN", "sheafhgnn": "SheafHyperGNN",
    "hygcl": "HyGCL-AdT", "hypeboy": "HypeBoy", "phenomnn": "PhenomNN", "deephgnn": "Deep-HGNN",
    "framehgnn": "FrameHGNN", "khgnn": "KHGNN", "senshnn": "SensHNN",
}  # fmt: skip


class Published(Spread):
    table: str


@cache
def tables() -> list[dict[str, Any]]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def title(table: dict[str, Any]) -> str:
    return f"{table['paper']} {table['table']}"


def paper_protocols(model: str, dataset: Dataset) -> list[Protocol]:
    """The protocols of the tables in the model's own paper that have this dataset."""
    origin, is_noisy = dataset.origin, dataset.protocol.noise is not None
    return [
        Protocol(table["split"], table["noise"], table["feature_dim"])
        if is_noisy
        else Protocol(table["split"])
        for table in tables()
        if table["paper"].lower() == model
        and not origin.is_copy
        and origin.benchmark in (name.partition(":")[0] for name in table["datasets"])
    ]


def published_scores(dataset: Dataset, config: RunSettings, only: str | None = None) -> dict[str, Published]:
    """By row, what was measured on this dataset under this protocol. `only` is as in 'BHyGNN Table I'."""
    scores: dict[str, Published] = {}
    for table in tables() if dataset.origin.benchmark and not dataset.origin.is_copy else []:
        width, name = table["feature_dim"] or len(dataset.classes), title(table)
        if (
            only in (None, name)
            and table["split"] == config.split
            and dataset.name in table["datasets"]
            and (config.noise is None or (config.noise, config.feature_dim) == (table["noise"], width))
        ):
            for row, values in table["accuracy"].items():
                if score := values[table["datasets"].index(dataset.name)]:
                    where = table["table"] if row == table["paper"].lower() else name
                    scores.setdefault(row, Published(mean=score[0], std=score[1], table=where))
    return scores
