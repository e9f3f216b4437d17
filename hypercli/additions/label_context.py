"""The label context of features/context.py as input. A network gets it beside its last layer only: passed
along the hyperedges, a neighbour's context would show a node its own label."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import nn

from hypercli.additions.base import Addition, Arrays, Transform, scale_of, standardised
from hypercli.data.arrays import UNKNOWN, Mask, one_hot, positions
from hypercli.data.targets import NodeClasses, NodeLabels, NodeNumbers, NodeTargets
from hypercli.engine.assembly import Hook
from hypercli.engine.loaders import Batch
from hypercli.features.context import Exposure, label_context, near_context
from hypercli.features.view import View
from hypercli.nn.base import Output, only
from hypercli.ops import Dropout, affine, relu
from hypercli.settings import Settings

MOST_CLASSES = 32  # the largest; the context tells nothing of the others
KNOTS = 10
TYPICAL_NODES = 100_000
FLAT = 1e9  # a deviation that leaves a column at 0
HEAD_WIDTH = 128


class ContextSettings(Settings):
    label_context: bool = Field(
        False, description="Whether a node gets a summary of the known labels around it as input."
    )
    deep_context: bool = Field(
        True,
        description="Whether `label_context` also looks beyond a node's own hyperedges, which takes many "
        "times longer.",
    )


class _OfContext(Addition):
    Config = ContextSettings

    @classmethod
    def changed_settings(cls, config: Settings) -> list[str]:
        return [key for key in super().changed_settings(config) if key == "label_context"]


class LabelContext(_OfContext, Transform):
    adds, uses_hypergraph, reads_labels = "label context", True, True

    def fit(self, view: View) -> Arrays:
        if view.context is not None:  # a member of a blend gets the blend's
            return {}
        fitted = _classes_for(view.shown_targets(), self.num_outputs)
        labels = _as_shares(view.shown_targets(), fitted)
        fitted |= Exposure.of(view.groups, labels)._asdict()
        context, typical = self.kept(view, self._raw(view, labels, fitted))
        scale = scale_of(context[typical if typical.any() else slice(None)])
        if view.muted is not None:  # what varies on unlabelled nodes only cannot be learnt
            is_flat = context[view.shown_targets().is_known].std(0, dtype=float) < 0.02 * scale["deviation"]
            scale["deviation"][is_flat] = FLAT
        return fitted | scale

    def apply(self, view: View, fitted: Arrays) -> View:
        if not fitted:
            return view
        if view.groups_unknown:
            return replace(
                view, context=np.zeros((len(view.features.dense), len(fitted["mean"])), np.float32)
            )
        labels = _as_shares(view.shown_targets(), fitted)
        context, typical = self.again(view, lambda: self._raw(view, labels, fitted))
        amount = Exposure.of(view.groups, labels).density.sum() / (fitted["density"].sum() or 1)
        adjusted = _as_in_training(context[typical], fitted, amount) if typical.any() else np.asarray
        has_group = view.hypergraph.degree > 0
        for nodes in view.wanted_in_pieces():
            rows = context[nodes]
            rows[has_group[nodes]] = adjusted(rows[has_group[nodes]])
            context[nodes] = standardised(rows, fitted)
        return replace(view, context=context)

    def _raw(self, view: View, labels: sparse.csr_array, fitted: Arrays) -> tuple[np.ndarray, Mask]:
        """Also the nodes by which it is scaled: the same ones, whichever are wanted."""
        graph, inputs = (
            view.hypergraph,
            (view, labels, Exposure(fitted["prior"], fitted["density"]), fitted.get("knots")),
        )
        if self.config.deep_context:
            return label_context(*inputs), graph.degree > 0
        typical = (graph.degree > 0) & (
            graph.node_hashes <= min(2**64 * TYPICAL_NODES // graph.num_nodes, 2**64 - 1)
        )
        wanted = np.ones(graph.num_nodes, bool) if view.wanted is None else view.wanted | typical
        return near_context(*inputs, wanted), typical


def _classes_for(targets: NodeTargets, num_classes: int) -> Arrays:
    """The commonest classes or labels, or the quantiles that stand for a number."""
    known = targets.values[targets.is_known]
    if isinstance(targets, NodeNumbers):
        knots = np.unique(np.quantile(known, np.linspace(0.01, 0.99, KNOTS)))
        return {"knots": knots if len(knots) > 1 else np.append(knots, knots + 1)}
    counts = known.sum(0) if isinstance(targets, NodeLabels) else np.bincount(known, minlength=num_classes)
    return {"classes": np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES])}


def _as_shares(targets: NodeTargets, fitted: Arrays) -> sparse.csr_array:
    """A number is shared between the quantiles on either side of it, and several labels share evenly."""
    values = targets.values
    if isinstance(targets, NodeNumbers):
        count = len(fitted["knots"])
        place = np.interp(np.nan_to_num(values), fitted["knots"], np.arange(count))
        below = np.where(targets.is_known, place.astype(int).clip(max=count - 2), UNKNOWN)
        beyond = (place - below)[:, None]
        above = np.where(targets.is_known, below + 1, UNKNOWN)
        return sparse.csr_array(one_hot(below, count) * (1 - beyond) + one_hot(above, count) * beyond)
    if isinstance(targets, NodeLabels):
        flags = sparse.csr_array(values[:, fitted["classes"]] == 1)
        return sparse.csr_array(flags / flags.sum(1).clip(1)[:, None])
    return one_hot(positions(fitted["classes"], values), len(fitted["classes"]))


def _as_in_training(context: np.ndarray, scale: Arrays, amount: float) -> Callable[[np.ndarray], np.ndarray]:
    """Other labels must not move all nodes alike, nor spread them wider. `amount` is 1 in training."""
    centre, chance = context.mean(0, dtype=float), 1 / math.sqrt(len(context))
    shift = (centre - scale["mean"]).clip(-chance * scale["deviation"], chance * scale["deviation"])
    excess = np.maximum(context.var(0, dtype=float) / (scale["deviation"] * (1 + chance)) ** 2, 1)
    trust = min(3 * amount, 1)
    return lambda rows: scale["mean"] + trust * (shift + (rows - centre) / excess)


class ContextHead(_OfContext, Hook):
    """logits + MLP([the context ‖ softmax(logits)]). Other targets than classes have no softmax."""

    def adapt(self, view: View) -> None:
        assert view.context is not None
        self.has_classes = isinstance(view.targets, NodeClasses)
        self.first, self.dropout = (
            nn.Linear(view.context.shape[1] + self.num_outputs, HEAD_WIDTH),
            Dropout(0.2),
        )
        self.second = nn.Linear(HEAD_WIDTH, self.num_outputs)

    def outputs(self, output: Output, batch: Batch) -> Output:
        assert batch.context is not None
        rows = None if len(output.logits) == len(batch.context) else batch.rows
        beliefs = output.logits.float().softmax(1) if self.has_classes else output.logits.float().tanh()
        hidden = relu(
            affine(self.first, torch.cat([only(rows, batch.context), beliefs], dim=1)), self.dropout
        )
        return output._replace(logits=output.logits + self.second(hidden))
