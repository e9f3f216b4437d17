"""Label spreading on the normalised hypergraph (Zhou, Huang and Schölkopf, 2006). It uses no column."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.special import logit

from hypercli.additions.base import NODE_TASKS, Arrays
from hypercli.data.arrays import one_hot
from hypercli.data.targets import NodeClasses, NodeNumbers
from hypercli.engine.loop import Monitor
from hypercli.features.view import View
from hypercli.ops.host import summed
from hypercli.predictors.base import Predictor, Size
from hypercli.settings import RunSettings

FAINT = 1e-3


class PropagationSettings(RunSettings):
    steps: int = Field(
        20, ge=1, le=1000, description="The most steps of propagation; validation chooses how many are taken."
    )
    restart: float = Field(
        0.2, gt=0, lt=1, description="The share of the known labels that is put back in each step."
    )


class Propagation(Predictor):
    Config = PropagationSettings
    reads_columns = False
    tasks = NODE_TASKS

    def fit(self, view: View, monitor: Monitor) -> None:
        (train, val), targets, sign = view.rows_to_fit(), view.targets.values, self.objective.metric.sign
        if isinstance(view.targets, NodeClasses):
            counts = np.bincount(targets[train], minlength=self.objective.num_outputs) + 0.1
            self.prior = counts / counts.sum()
        else:
            self.prior = np.atleast_1d(targets[train].mean(0))
        truth = torch.as_tensor(targets[val])
        scores = {
            (step, balance): sign
            * float(self.objective.score(torch.as_tensor(self._outputs(view, mass, balance, val)), truth))
            for step, mass in enumerate(islice(self._spread(view), self.config.steps), 1)
            for balance in (0, 0.5, 1)
        }
        self.steps, self.balance = max(scores, key=scores.__getitem__)

    def predict(self, view: View) -> np.ndarray:
        mass = next(islice(self._spread(view), self.steps - 1, None))
        nodes = slice(None) if view.wanted is None else view.wanted
        outputs = np.zeros((len(mass), self.objective.num_outputs), np.float32)
        outputs[nodes] = self._outputs(view, mass, self.balance, nodes)
        return outputs

    def _spread(self, view: View) -> Iterator[np.ndarray]:
        """Of other targets than classes, the last column is how much of any target has arrived."""
        graph, restart, shown = view.groups, self.config.restart, view.shown_targets()
        if graph.weights is None and view.whole is None:
            members, reading, totals = graph.members, graph.by_node, (graph.sizes, graph.degree)
        else:
            members = graph.weighted_members()
            reading = (
                members if view.whole is None else view.unmuted(view.hypergraph.weighted_members())
            ).T.tocsr()
            totals = members.sum(1), members.sum(0)
        sizes, degree = (np.where(sums > 0, sums, 1).astype(np.float32)[:, None] for sums in totals)
        if isinstance(shown, NodeClasses):
            seeds = one_hot(shown.values, self.objective.num_outputs).astype(np.float32).toarray()
        else:
            seeds = np.column_stack([np.nan_to_num(shown.values), shown.is_known]).astype(np.float32)
        mass = seeds
        while True:
            mass = summed(reading, summed(members, mass / degree**0.5) / sizes)
            mass *= (1 - restart) / degree**0.5
            mass += restart * seeds
            yield mass

    def _outputs(self, view: View, mass: np.ndarray, balance: float, nodes: Any) -> np.ndarray:
        if isinstance(view.targets, NodeClasses):
            # Dividing by each class's total keeps a large class from flooding a dense hypergraph.
            strength = mass[nodes] / np.maximum(mass.sum(0), 1e-30) ** balance
            total = strength.sum(1, keepdims=True)
            shares = np.where(total > 0, strength / total.clip(1e-30) + 0.01, self.prior)
            return np.log(shares).astype(np.float32)
        doubt = FAINT ** (1 - balance / 2)  # what the mean of all counts, beside the targets that arrived
        means = (mass[nodes, :-1] + doubt * self.prior) / (mass[nodes, -1:] + doubt)
        is_number = isinstance(view.targets, NodeNumbers)
        return (means if is_number else logit(means.clip(1e-4, 1 - 1e-4))).astype(np.float32)

    def save(self) -> Arrays:
        return {"prior": self.prior, "choice": np.array([self.steps, self.balance], float)}

    def load(self, arrays: Arrays) -> None:
        self.prior, self.steps, self.balance = (
            arrays["prior"],
            int(arrays["choice"][0]),
            float(arrays["choice"][1]),
        )

    @staticmethod
    def seconds(size: Size) -> float:
        return 0.02 + 2e-7 * size.work * size.classes * (
            5 if size.many_nodes else 1
        )  # as long for each prediction
