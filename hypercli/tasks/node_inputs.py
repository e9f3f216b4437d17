"""The half of a task on nodes that comes before any predictor: the schema, the split and the views."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from hypercli.data.arrays import Integers, Mask
from hypercli.data.dataset import Dataset
from hypercli.data.size import is_large
from hypercli.data.splits import Part, split_nodes
from hypercli.data.targets import NodeTargets
from hypercli.errors import InputError
from hypercli.features.disguise import Disguise, Disguised
from hypercli.features.encoding import Encoding, fit_encoding
from hypercli.features.matrix import FeatureMatrix
from hypercli.features.selection import Selection
from hypercli.features.twins import find_twins
from hypercli.features.view import View
from hypercli.io.shelf import Arrays, Shelf, Value
from hypercli.predictors.base import Predictor
from hypercli.settings import RunSettings
from hypercli.tasks.base import Schema, Task
from hypercli.tasks.continuity import (
    places_among,
    require_old_memberships,
    require_old_rows,
)
from hypercli.tasks.profiles import Profiler, sample

log = logging.getLogger(__name__)


class NodeInputs(Task):
    """Its dataset has the run's classes or labels first, then any that the run never saw."""

    takes_other_data = True

    def __init__(self, dataset: Dataset, config: RunSettings, schema: Schema, is_other: bool = False):
        super().__init__(dataset.with_classes(schema.classes), config, schema, is_other)
        self._shelf = None if is_other else _shelf_of(dataset)
        self.targets, graph = self.dataset.node_targets, self.hypergraph
        if not graph.num_nodes:
            raise InputError(f"{dataset.name} has no nodes. Check the file.")
        self.position: Integers = np.arange(graph.num_nodes)  # in the run's own data; -1 for a new node
        if is_other:
            self.position = places_among(schema.node_ids, graph.node_ids)
        self.disguised = (
            schema.disguise.worn_by(graph, self.position) if schema.disguise else Disguised(graph)
        )

    @classmethod
    def fit_schema(cls, dataset: Dataset, config: RunSettings) -> Schema:
        cls.require_targets(dataset)
        graph, is_known = dataset.hypergraph, dataset.node_targets.is_known
        is_marked = np.zeros(graph.num_nodes, bool) if dataset.split is None else dataset.split == Part.TEST
        disguise, is_used = None, is_known.copy()
        if config.match_unlabelled and dataset.protocol.stratified:
            disguise = _shelved(dataset, "disguise", Disguise | None, _fit_disguise, is_known & ~is_marked)
        split = (disguise.split if disguise else split_nodes)(dataset, config.split, config.seed)
        is_used[disguise.copies if disguise else []] = False
        if unused := int(((split == Part.NONE) & is_used).sum()):
            lack = "an empty split cell" if dataset.times is None else "no time"
            log.info(f"{unused:,} labelled rows have {lack} and are neither trained on nor scored.")
        is_test = is_marked | ((split == Part.TEST) & dataset.protocol.stratified)
        of_targets = cls.describe_targets(dataset, config, split)
        roster: dict[str, Any] = {
            "node_ids": graph.node_ids,
            "degrees": graph.degree,
            "edge_ids": graph.edge_ids,
            "sizes": graph.sizes,
        }
        return Schema(
            encoding=_shelved(dataset, "encoding", Encoding, fit_encoding, is_test, config.match_unlabelled),
            disguise=disguise,
            **{key: array if is_large(graph) else array.tolist() for key, array in roster.items()},
            **of_targets,
        )

    @classmethod
    def require_targets(cls, dataset: Dataset) -> None:
        if not dataset.node_targets.is_known.any():
            raise InputError(f"{dataset.name} has no labels. Name their column with --label-column.")

    @classmethod
    @abstractmethod
    def describe_targets(cls, dataset: Dataset, config: RunSettings, split: Integers) -> dict[str, Any]:
        """The fields of a `Schema`, from the training and validation targets."""

    @property
    @abstractmethod
    def learnable(self) -> NodeTargets:
        """The targets in the form in which a predictor learns them."""

    def split(self, seed: int) -> Integers:
        disguise = self.schema.disguise
        return (disguise.split if disguise else split_nodes)(self.dataset, self.config.split, seed)

    def carried_over(self, split: Integers, predictor: Predictor) -> Integers:
        split = np.where(self.position >= 0, split[self.position], np.int8(Part.NONE))
        if self.is_other and predictor.uses_hypergraph:
            require_old_memberships(self.dataset, self.schema, self.position, split == Part.TRAIN)
            require_old_rows(self.dataset, split == Part.TRAIN)
        return split

    @property
    def is_new(self) -> Mask | None:
        return self.position < 0 if self.is_other else None

    @cached_property
    def _encoded(self) -> tuple[FeatureMatrix, list[str]]:
        encoding = self.schema.encoding
        if self._shelf is None:
            return encoding.encode(self.dataset, self.is_new)

        def encoded() -> Arrays:
            columns, owners = encoding.encode(self.dataset)
            return columns.as_arrays() | {"owners": np.array(owners, str)}

        arrays = self._shelf.arrays("columns", [encoding.model_dump_json()], encoded)
        encoding.forget_cells(self.dataset)
        return FeatureMatrix.of_arrays(arrays), arrays["owners"].tolist()

    @cached_property
    def _sources(self) -> Integers | None:
        """A matrix of features is one source, as a text is."""
        owners = self.column_owners[: self.columns.sparse.shape[1]]
        return None if self.schema.encoding.matrix_width else np.unique(owners, return_inverse=True)[1]

    def view(self, seed: int, shown: Mask) -> View:
        return View(
            features=self.features(seed),
            targets=self.learnable.only(shown),
            sources=self._sources,
            **self.disguised._asdict(),
        )

    @cached_property
    def is_given(self) -> Mask:
        return super().is_given & self.targets.is_known

    @cached_property
    def profiler(self) -> Profiler:
        return Profiler(self.disguised, self.is_given, self.columns, self.column_owners)

    @cached_property
    def unlabelled_sample(self) -> Integers:
        return sample(self.hypergraph, ~self.is_given, self.objective.num_outputs)


def _fit_disguise(dataset: Dataset, labelled: Mask) -> Disguise | None:
    graph = dataset.hypergraph
    return Disguise.of(graph, Selection.of(graph, labelled, find_twins(dataset, labelled)))


def _shelf_of(dataset: Dataset) -> Shelf | None:
    """Only while its targets and columns, too, are those of the store."""
    folder = dataset.hypergraph.shelf
    return Shelf(folder) if folder and dataset.stored_fingerprint else None


def _shelved(dataset: Dataset, name: str, kind: Any, fit: Callable[..., Value], *arguments: Any) -> Value:
    shelf, compute = _shelf_of(dataset), partial(fit, dataset, *arguments)
    return shelf.value(name, arguments, kind, compute) if shelf else compute()
