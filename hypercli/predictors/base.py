"""What every predictor can do, be it a network or not."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hypercli.additions.base import Arrays
from hypercli.data.arrays import Mask
from hypercli.data.dataset import Dataset
from hypercli.data.size import is_large
from hypercli.engine.devices import Runtime
from hypercli.engine.loop import History, Monitor
from hypercli.engine.objective import Objective
from hypercli.errors import InputError
from hypercli.features.view import View
from hypercli.nn.base import Explained
from hypercli.settings import RunSettings


class Explanation(NamedTuple):
    about: Explained
    values: Arrays


class Inspection(NamedTuple):
    outputs: np.ndarray  # as `predict` gives them
    embeddings: np.ndarray  # [N, width]
    states: Sequence[np.ndarray] = ()  # the nodes after each layer
    explanation: Explanation | None = None


class Size(NamedTuple):
    """Of one fit, for estimates of its time."""

    rows: int  # to train on
    nodes: int
    classes: int
    dense: int  # columns
    sparse: int
    entries: float  # per row of the sparse columns
    work: float  # nodes + hyperedges + memberships / 4
    many_nodes: int = 0  # the nodes, where they are so many that predicting them counts beside a fit

    @classmethod
    def of(cls, view: View, classes: int) -> "Size":
        graph, x = view.hypergraph, view.features
        dense = x.dense.shape[1] + (0 if view.context is None else view.context.shape[1])
        work = graph.num_nodes + graph.num_edges + graph.num_incidences / 4
        rows = len(view.rows_to_fit()[0])
        nodes = graph.num_nodes
        return cls(
            rows,
            nodes,
            classes,
            dense,
            x.sparse.shape[1],
            x.sparse.nnz / nodes,
            work,
            nodes * is_large(graph),
        )


class Predictor(ABC):
    """One seed's. It gives logits for classes, and otherwise the targets themselves."""

    Config: ClassVar[type[RunSettings]] = RunSettings
    tasks: ClassVar[tuple[str, ...] | None] = None  # those that it can do; None is all
    learns_from_validation = False  # if so, the nodes of `held_out` calibrate it in that part's place
    uses_hypergraph = True
    reads_columns = True
    reads_labels = True  # whether a prediction depends on the targets in its view

    def __init__(self, config: Any, objective: Objective, runtime: Runtime, seed: int):
        self.config, self.objective, self.runtime, self.seed = config, objective, runtime, seed
        self.history = History(done=True)

    @abstractmethod
    def fit(self, view: View, monitor: Monitor) -> None: ...

    @abstractmethod
    def predict(self, view: View) -> np.ndarray:
        """A row for each of the view's targets, hidden or not."""

    @abstractmethod
    def save(self) -> Arrays:
        """All that it has learnt, as arrays, so that a run folder needs no pickle."""

    @abstractmethod
    def load(self, arrays: Arrays) -> None: ...

    @classmethod
    def fit_all(cls, jobs: Iterable[tuple[Self, View]], monitor: Monitor) -> Iterator[Self]:
        """Each predictor once it is fitted. One that can train several seeds at once does that here."""
        for predictor, view in jobs:
            start = time.perf_counter()
            predictor.fit(view, monitor)
            predictor.history.seconds = time.perf_counter() - start
            yield predictor

    @classmethod
    def shared_settings(cls) -> set[str]:
        """Those that a preset for all models may set."""
        return set(cls.Config.model_fields)

    @classmethod
    def settled(cls, config: Any, runtime: Runtime) -> Any:
        """The settings, with those decided that depend on the hardware."""
        return config

    @classmethod
    def require_usable(cls, config: Any, dataset: Dataset) -> None:
        """Refuse settings that cannot apply to this dataset."""
        if cls.tasks and dataset.targets.task not in cls.tasks:
            raise InputError(
                f"{config.model} cannot predict the targets of {dataset.name}. "
                "Name a network, such as healhgnn."
            )

    @classmethod
    def settings_for_users_data(cls) -> set[str]:
        """Those that a benchmark's protocol does not grant unasked."""
        return set()

    @staticmethod
    def seconds(size: Size) -> float:
        """Roughly how long a fit takes on two cores."""
        return 0.0

    def members(self) -> list[dict[str, Any]] | None:
        """The leaderboard of a blend."""
        return None

    @classmethod
    def added_inputs(cls, config: Any) -> list[str]:
        """What it takes beside the dataset's columns, in a word each."""
        return []

    def hardware(self) -> dict[str, str]:
        return {"device": "cpu", "backend": "numpy", "precision": "float64"}

    def prepared(self, view: View) -> AbstractContextManager[Callable[[], np.ndarray]]:
        """`predict`, less the work that depends on the view alone, for timing."""
        return nullcontext(partial(self.predict, view))

    def held_out(self, view: View) -> Mask:
        """The nodes that it learnt from and can still be scored on."""
        return np.zeros(view.hypergraph.num_nodes, bool)

    def inspect(self, view: View, explain: bool = False) -> Inspection:
        outputs = self.predict(view)
        return Inspection(outputs, outputs)

    def explain(self, view: View) -> Explanation | None:
        return None
