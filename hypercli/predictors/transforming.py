"""A predictor whose settings turn additions on."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from pydantic import create_model

from hypercli.additions import ADDITIONS
from hypercli.additions.base import Arrays, Transform
from hypercli.data.dataset import Dataset
from hypercli.engine.devices import Runtime
from hypercli.engine.objective import Objective
from hypercli.errors import InputError, quoted
from hypercli.features.matrix import FeatureMatrix
from hypercli.features.view import View
from hypercli.io.shelf import Shelf
from hypercli.nn.base import Model
from hypercli.predictors.base import Predictor
from hypercli.settings import Settings

Transforms = Mapping[str, type[Transform]]


def settings_with_additions(name: str, *own: type[Settings], network: type[Model] | None = None) -> Any:
    """One flat schema. A predictor that is no network has only the additions that transform any view."""
    additions = dict.fromkeys(
        kind.Config
        for kind in reversed(ADDITIONS.values())
        if issubclass(network or Model, kind.models) and (network or issubclass(kind, Transform))
    )
    return create_model(name, __base__=(*own[:-1], *additions, own[-1]))


class TransformingPredictor(Predictor):
    def __init__(self, config: Any, objective: Objective, runtime: Runtime, seed: int):
        super().__init__(config, objective, runtime, seed)
        self.additions = {name: kind for name, kind in ADDITIONS.items() if kind.changed_settings(config)}
        self.uses_hypergraph = any(kind.uses_hypergraph for kind in self.additions.values())
        self.reads_labels = any(kind.reads_labels for kind in self.additions.values())
        self.arrays: Arrays = {}  # the transforms' and its own

    @classmethod
    def require_usable(cls, config: Any, dataset: Dataset) -> None:
        super().require_usable(config, dataset)
        unusable = [
            kind for kind in ADDITIONS.values() if kind.tasks and dataset.targets.task not in kind.tasks
        ]
        if keys := [key for kind in unusable for key in kind.changed_settings(config)]:
            raise InputError(f"{quoted(keys)} cannot be used on the targets of {dataset.name}. Leave it out.")

    @classmethod
    def added_inputs(cls, config: Any) -> list[str]:
        return [kind.adds for kind in ADDITIONS.values() if kind.adds and kind.changed_settings(config)]

    @classmethod
    def settings_for_users_data(cls) -> set[str]:
        return {key for kind in ADDITIONS.values() if kind.reads_labels for key in kind.Config.model_fields}

    def transformed(self, view: View, fit: bool = False) -> View:
        kinds = {name: kind for name, kind in self.additions.items() if issubclass(kind, Transform)}
        first = dict(takewhile(lambda named: named[1].same_for_all_seeds, kinds.items()))
        if first and view.hypergraph.shelf and view.whole is None and not view.groups_unknown:
            view = self._by_shelf(Shelf(view.hypergraph.shelf), first, view, fit)
            kinds = {name: kind for name, kind in kinds.items() if name not in first}
        return self._through(kinds, view, fit)

    def _through(self, kinds: Transforms, view: View, fit: bool) -> View:
        for name, kind in kinds.items():
            transform = kind(self.config, self.objective.num_outputs)
            if fit:
                self.arrays |= prefixed(name, transform.fit(view))
            view = transform.apply(view, unprefixed(name, self.arrays))
        return view

    def _by_shelf(self, shelf: Shelf, kinds: Transforms, view: View, fit: bool) -> View:
        """As `_through`. What one training has found serves its scoring, later seeds and later commands."""

        def of_kinds(arrays: Arrays) -> Arrays:
            return {key: np.array(array) for key, array in arrays.items() if key.partition(".")[0] in kinds}

        def fitted() -> Arrays:
            return self._through(kinds, view, fit=True).features.as_arrays() | of_kinds(self.arrays)

        settings = {
            key: getattr(self.config, key) for kind in kinds.values() for key in kind.Config.model_fields
        }
        key = [settings, view.sources, *view.features.as_arrays().values()]
        name = "+".join(kinds)  # so that a baseline's inputs do not replace the model's
        if found := shelf.arrays(name, key, fitted) if fit else shelf.find(name, key):
            self.arrays |= of_kinds(found) if fit else {}
            ours = of_kinds(self.arrays)
            if ours.keys() == of_kinds(found).keys() and all(np.array_equal(ours[k], found[k]) for k in ours):
                return replace(view, features=FeatureMatrix.of_arrays(found))
        return self._through(kinds, view, fit)

    def training_table(self, view: View) -> View:
        """For a predictor that sees each node as a row: the labelled rows, with all inputs as features."""
        return self._table(self.transformed(view.for_training(), fit=True).labelled_rows())

    def by_rows(self, view: View, predict: Callable[[View], np.ndarray]) -> np.ndarray:
        """The outputs of such a predictor, a piece of the wanted rows at a time."""
        view = self.transformed(view)
        outputs = np.zeros((view.hypergraph.num_nodes, self.objective.num_outputs), np.float32)
        for nodes in view.wanted_in_pieces():
            outputs[nodes] = predict(self._table(view.rows(nodes)))
        return outputs

    def _table(self, view: View) -> View:
        x = view.features if view.context is None else view.features.beside(view.context)
        require_inputs(self.config.model, x.width)
        return replace(view, features=x, context=None)

    def save(self) -> Arrays:
        return self.arrays

    def load(self, arrays: Arrays) -> None:
        self.arrays = arrays


def require_inputs(model: str, width: int) -> None:
    if not width:
        raise InputError(
            f"The data has no features, and {model} is given nothing else. Pass columns with --nodes, or "
            "train a model that uses the hypergraph, such as bhygnn, with --preset default."
        )


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {
        name.removeprefix(f"{prefix}."): array
        for name, array in arrays.items()
        if name.startswith(f"{prefix}.")
    }
