"""An addition is a `Transform`, which acts once on arrays, or also a `Hook`, which acts in every step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hypercli.data.targets import NodeClasses, NodeLabels, NodeNumbers
from hypercli.features.view import View
from hypercli.nn.base import Model
from hypercli.settings import Settings

Found = TypeVar("Found")
Arrays: TypeAlias = dict[str, np.ndarray]
NODE_TASKS = (NodeClasses.task, NodeLabels.task, NodeNumbers.task)
MOST_ROWS_TO_SCALE = 1_000_000


class Addition:
    """It is on where any of its settings differs from the default."""

    Config: ClassVar[type[Settings]]
    models: ClassVar[type[Model]] = Model  # those that have its settings
    tasks: ClassVar[tuple[str, ...] | None] = NODE_TASKS  # None is all
    adds: ClassVar[str] = ""  # what a user would call the columns that it adds
    uses_hypergraph: ClassVar[bool] = False
    reads_labels: ClassVar[bool] = False

    def __init__(self, config: Any, num_outputs: int):
        super().__init__()
        self.config, self.num_outputs = config, num_outputs

    @classmethod
    def changed_settings(cls, config: Settings) -> list[str]:
        defaults = {key: field.default for key, field in cls.Config.model_fields.items()}
        return [key for key, default in defaults.items() if getattr(config, key, default) != default]


class Transform(Addition, ABC):
    # If it changes only the features, from those and the hypergraph alone, all seeds get the same result.
    same_for_all_seeds: ClassVar[bool] = False

    def fit(self, view: View) -> Arrays:
        """What it learns from a training view. That is saved with the weights."""
        return {}

    @abstractmethod
    def apply(self, view: View, fitted: Arrays) -> View: ...

    def kept(self, view: View, found: Found) -> Found:
        """For `fit`: hands what it has found to the `apply` that follows on the same view."""
        self._kept = view, found
        return found

    def again(self, view: View, compute: Callable[[], Found]) -> Found:
        """For `apply`, which may change the result."""
        fitted_on, found = vars(self).pop("_kept", (None, None))
        return found if fitted_on is view else compute()


def scale_of(columns: np.ndarray) -> Arrays:
    columns = columns[:: len(columns) // MOST_ROWS_TO_SCALE + 1]
    deviation = columns.std(0, dtype=float)
    return {"mean": columns.mean(0, dtype=float), "deviation": np.where(deviation > 1e-6, deviation, 1)}


def standardised(columns: np.ndarray, scale: Arrays) -> NDArray[np.float32]:
    """Bounded, since other data may lie far outside a column that hardly varied."""
    mean, deviation = (scale[name].astype(np.float32) for name in ("mean", "deviation"))
    scores = columns.astype(np.float32, copy=False) - mean
    scores /= deviation
    return scores.clip(-6, 6, out=scores)
