"""What every task does. It alone holds the held-out targets."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import BaseModel, WrapValidator

from hypercli.additions.base import Arrays
from hypercli.data.arrays import Integers, Mask
from hypercli.data.dataset import Dataset
from hypercli.data.hypergraph import Hypergraph
from hypercli.data.scores import Spread
from hypercli.data.splits import Part
from hypercli.engine.objective import Objective
from hypercli.errors import InputError
from hypercli.features.disguise import Disguise
from hypercli.features.encoding import Encoding, fit_encoding
from hypercli.features.matrix import FeatureMatrix
from hypercli.features.view import View
from hypercli.predictors.base import Predictor
from hypercli.settings import RunSettings
from hypercli.tasks.memberships import conformed, require_same_kind
from hypercli.tasks.number_scale import NumberScale
from hypercli.tasks.reports import Summary, WholeReport

if TYPE_CHECKING:
    import pandas as pd

Item = TypeVar("Item")
# For large data an array, which the run folder holds in a file of its own.
Listed = Annotated[
    list[Item], WrapValidator(lambda value, check: value if hasattr(value, "dtype") else check(value))
]


class Schema(BaseModel):
    """What a run keeps of its data, so that it can take other data the same way."""

    encoding: Encoding
    classes: list[str] = []
    given_classes: dict[str, Any] = {}  # those that the user gave as no text
    node_ids: Listed[str] = []
    metric: str = "accuracy"  # for nodes: the setting, with `auto` decided
    is_uneven: bool = False
    rarest_class: str | None = None
    # Format 1 has none of these.
    degrees: Listed[int] | None = None
    edge_ids: Listed[str] | None = None
    sizes: Listed[int] | None = None
    typical_weight: float | None = None  # the unit of the memberships' weights, if it uses any
    relations: list[str] = []
    disguise: Disguise | None = None  # where the labelled nodes are no random sample
    scale: NumberScale | None = None  # for a number

    def with_terms_of(self, graph: Hypergraph) -> Schema:
        return self.model_copy(
            update={"typical_weight": graph.typical_weight, "relations": list(graph.relations)}
        )


class AsPredicted(NamedTuple):
    """What a report needs of the estimates that `predict` would give."""

    nodes: Mask  # on which the predictor is scored
    estimates: np.ndarray  # of those, with their labels hidden
    unlabelled: np.ndarray  # the estimates of `unlabelled_sample`


@dataclass(eq=False)
class Fitted:
    """One seed's predictor, with what the task has fitted and measured around it."""

    task: Task
    predictor: Predictor
    saved_split: Integers  # for the data that it was trained on
    record: dict[str, Any]  # its entry in a report's `runs`
    calibration: Arrays = field(default_factory=dict)
    heuristics: dict[str, float | None] = field(default_factory=dict)
    wanted: Mask | None = None  # the nodes whose outputs will be read; None is all
    as_predicted: AsPredicted | None = field(default=None, init=False)  # once a task on nodes has found it

    @cached_property
    def split(self) -> Integers:
        return self.task.carried_over(self.saved_split, self.predictor)

    @property
    def test_set(self) -> bytes:
        return hashlib.sha256(np.packbits(self.saved_split == Part.TEST).tobytes()).digest()

    @cached_property
    def view(self) -> View:
        """The data as the predictor was validated on it: with the targets that it learnt from."""
        return replace(self.task.view(self.predictor.seed, self.learnt_from), wanted=self.wanted)

    @property
    def learnt_from(self) -> Mask:
        return np.isin(
            self.split, (Part.TRAIN, Part.VAL) if self.predictor.learns_from_validation else Part.TRAIN
        )

    @property
    def validated_on(self) -> Mask:
        return (
            self.predictor.held_out(self.view)
            if self.predictor.learns_from_validation
            else self.split == Part.VAL
        )

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.predictor.predict(self.view)

    def score(self, part: Part) -> float:
        return self.task.score(self, self.validated_on if part == Part.VAL else self.split == part)


@dataclass(frozen=True)
class Assessment:
    """What is kept of a seed for the report, once its outputs are gone."""

    record: dict[str, Any]


class Task(ABC):
    """One kind of target, on one dataset. `is_other` says that the run was trained on another."""

    Report: ClassVar[type[Summary]] = WholeReport
    unit: ClassVar[str] = "nodes"  # what has a target
    preset: ClassVar[str | None] = None  # a file that serves all models, in place of their own presets
    takes_other_data: ClassVar[bool] = False
    objective: Objective

    def __init__(self, dataset: Dataset, config: RunSettings, schema: Schema, is_other: bool = False):
        if is_other and not self.takes_other_data:
            raise InputError("This run can be scored on its own dataset only. Leave out --data.")
        self.dataset, self.config, self.schema, self.is_other = dataset, config, schema, is_other
        if is_other:
            require_same_kind(dataset, schema.typical_weight, schema.relations)
        self.hypergraph = conformed(dataset.hypergraph, schema.typical_weight, schema.relations)

    @classmethod
    def fit_schema(cls, dataset: Dataset, config: RunSettings) -> Schema:
        """Check the dataset, and decide how to take it."""
        return Schema(encoding=fit_encoding(dataset, np.zeros(dataset.hypergraph.num_nodes, bool)))

    @abstractmethod
    def split(self, seed: int) -> Integers:
        """A `Part` per target."""

    def carried_over(self, split: Integers, predictor: Predictor) -> Integers:
        """A saved split, for this dataset. Refuses one that lacks what the predictor relies on."""
        return split

    @property
    def is_new(self) -> Mask | None:
        """On other data, the nodes that the run's own did not have."""
        return None

    @cached_property
    def _encoded(self) -> tuple[FeatureMatrix, list[str]]:
        return self.schema.encoding.encode(self.dataset, self.is_new)

    @property
    def columns(self) -> FeatureMatrix:
        return self._encoded[0]

    @property
    def column_owners(self) -> list[str]:
        """For each column of `columns`, the name of the user's column."""
        return self._encoded[1]

    def features(self, seed: int) -> FeatureMatrix:
        return self.columns

    def view(self, seed: int, shown: Mask) -> View:
        return View(self.hypergraph, self.features(seed), self.dataset.targets.only(shown))

    def undisguised(self, view: View) -> View:
        """With every membership of the data, for what is reported per membership."""
        return replace(view, hypergraph=self.hypergraph, whole=None, muted=None, units=None)

    @cached_property
    def is_given(self) -> Mask:
        """The rows whose targets `predict` shows: all but those marked `test`."""
        marked = self.dataset.split
        return np.ones(len(self.dataset.targets.values), bool) if marked is None else marked != Part.TEST

    def training_view(self, seed: int, split: Integers) -> View:
        is_known = np.isin(split, (Part.TRAIN, Part.VAL))
        return replace(self.view(seed, is_known), split=np.where(is_known, split, np.int8(Part.NONE)))

    def score(self, fitted: Fitted, rows: Mask) -> float:
        truth = torch.as_tensor(self.dataset.targets.values[rows])
        return float(self.objective.score(torch.as_tensor(fitted.outputs[rows]), truth))

    def study_scores(self, fitted: Fitted) -> dict[str, float]:
        """The validation and test scores of a seed that is not calibrated, since no run will keep it."""
        key = self.objective.metric.key
        return {f"val_{key}": fitted.score(Part.VAL), f"test_{key}": fitted.score(Part.TEST)}

    def for_scoring(self, fitted: Fitted) -> Fitted:
        """It may be asked only for what `calibrate` and `assess` read."""
        return fitted

    def calibrate(self, fitted: Fitted) -> None:
        """After training: fit on the validation part whatever turns outputs into predictions."""
        fitted.record[f"val_{self.objective.metric.key}"] = fitted.score(Part.VAL)

    def assess(self, fitted: Fitted) -> Assessment:
        return Assessment(fitted.record | {"test_score": fitted.score(Part.TEST)})

    def summarise(self, assessments: Sequence[Any]) -> dict[str, Any]:
        """The fields of a report that follow from the finished seeds."""
        scores = Spread.of(assessment.record["test_score"] for assessment in assessments)
        return {"metric": self.objective.metric.name, "test_score": scores}

    def predictions(self, seeds: Sequence[Fitted]) -> pd.DataFrame:
        """The table that `predict` writes."""
        raise InputError(
            f"This run predicts for {self.unit}, and writes no table. Score it with `hyper eval`."
        )
