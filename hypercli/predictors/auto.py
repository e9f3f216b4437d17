"""Several predictors, each trained on folds of the labelled nodes, and blended by their held-out logits."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from pydantic import Field

from hypercli.additions.base import NODE_TASKS
from hypercli.additions.label_context import LabelContext
from hypercli.data.arrays import Integers, Mask, positions
from hypercli.data.size import LARGE_NODES
from hypercli.data.splits import Part
from hypercli.engine.devices import Runtime, reporting_out_of_memory
from hypercli.engine.loop import Monitor
from hypercli.engine.objective import ByLoss, Objective
from hypercli.errors import HyperError, TrainingError, first_line
from hypercli.features.view import View
from hypercli.nn.bhygnn import BHyGNN
from hypercli.nn.healhgnn import HealHGNN
from hypercli.predictors.base import Predictor, Size
from hypercli.predictors.calibration import blended, fit_blend
from hypercli.predictors.linear import Linear
from hypercli.predictors.network import NetworkPredictor
from hypercli.predictors.node_objective import NodeObjective
from hypercli.predictors.perceptron import Perceptron
from hypercli.predictors.plan import Fit, FoldResults, dealt, planned
from hypercli.predictors.propagation import Propagation
from hypercli.predictors.transforming import (
    TransformingPredictor,
    prefixed,
    settings_with_additions,
    unprefixed,
)
from hypercli.predictors.trees import Trees
from hypercli.settings import RunSettings, validated

DEFAULT_SECONDS = 48  # of estimated fits; the shared inputs and the predictions come on top
BUDGET_GROWTH = 0.75  # on large data; below 1, since further folds gain less the more labels there are
SHARE_OF_BUDGET = 0.6  # for the fits; the rest is for predicting and scoring
NETWORK = {
    "layers": 1, "hidden": 64, "dropout": 0.4, "feature_dropout": 0.3, "lr": 0.01, "weight_decay": 0.0005,
    "epochs": 60, "validate_every": 5, "patience": 3,
}  # fmt: skip
log = logging.getLogger(__name__)


class Member(NamedTuple):
    kind: type[Predictor]
    sees_rows: bool  # each node alone, with the columns that the additions gave it
    usual_weight: float  # what it gets where there are too few labels to tell
    settings: Mapping[str, Any] = {}


MEMBERS = {
    "propagation": Member(Propagation, False, 0.1),
    "linear": Member(Linear, True, 0.5),
    "trees": Member(Trees, True, 0.15),
    "perceptron": Member(Perceptron, True, 0.15),
    "healhgnn": Member(NetworkPredictor.of(HealHGNN), False, 0.1, NETWORK),
    "bhygnn": Member(
        NetworkPredictor.of(BHyGNN), False, 0.1, NETWORK | {"heads": 4, "latent": 8, "gate_rate": 0.9}
    ),
}
NETWORKS = ("healhgnn", "bhygnn")


class AutoSettings(RunSettings):
    folds: int = Field(5, ge=2, le=100, description="The number of cross-validation folds.")
    minutes: float | None = Field(
        None,
        gt=0,
        lt=1e6,
        description="The time budget for all seeds together; null plans by the size of the data alone.",
    )
    pool_validation: bool = Field(
        False, description="Whether the folds cover the validation nodes as well as the training nodes."
    )


class Auto(TransformingPredictor):
    """A node that a fold held out is predicted by that fold alone, and any other node by the mean of all."""

    Config = settings_with_additions("Auto", AutoSettings)
    tasks = NODE_TASKS
    objective: NodeObjective

    def __init__(self, config: Any, objective: Objective, runtime: Runtime, seed: int):
        super().__init__(config, objective, runtime, seed)
        self.uses_hypergraph, self.learns_from_validation = True, config.pool_validation
        self._contexts: dict[int, np.ndarray] = {}  # of each fold's training rows
        self._folds: tuple[Any, Any] = None, None  # the last answer of `_folds_of`, after its nodes
        self._leaderboard: list[dict[str, Any]] = []

    @classmethod
    def settings_for_users_data(cls) -> set[str]:
        return super().settings_for_users_data() | {"pool_validation"}

    def fit(self, view: View, monitor: Monitor) -> None:
        is_pooled = view.split != Part.NONE if self.learns_from_validation else view.split == Part.TRAIN
        view = replace(view, split=_parts(np.asarray(is_pooled), Part.TRAIN))
        view = self.transformed(view.for_training(), fit=True)
        labels, hashed = view.targets.values[is_pooled], view.hypergraph.node_hashes[is_pooled]
        fold = dealt(labels, view.unit_hashes[is_pooled], self.config.folds, self.seed)
        self.arrays |= {"labelled": hashed, "fold": fold}
        self._folds = view.hypergraph.node_hashes, np.full(len(view.targets.values), -1, np.int8)
        self._folds[1][is_pooled] = fold
        folds = int(fold.max()) + 1

        results = self._train_members(view, folds, monitor)
        self._contexts.clear()
        if not results.held_out:
            raise TrainingError(
                f"No member of the blend could be trained. {' '.join(results.failures.values())}"
            )
        self.arrays["factors"] = self._blend(results.held_out, labels, folds)
        self._leaderboard = self._ranked(results, labels)

    def _train_members(self, view: View, folds: int, monitor: Monitor) -> FoldResults:
        size = Size.of(self._of_fold(view, 0), self.objective.num_outputs)
        names = [name for name in MEMBERS if self.reads_labels or name != "propagation"]
        seconds, deadline = (
            {name: MEMBERS[name].kind.seconds(size) for name in names},
            self._deadline(monitor),
        )
        usual = DEFAULT_SECONDS * max(size.many_nodes / LARGE_NODES, 1) ** BUDGET_GROWTH
        budget = usual if deadline is None else deadline - time.monotonic()
        results, plan = FoldResults(monitor, self.seed), planned(seconds, folds, budget, NETWORKS)
        self.arrays |= results.arrays
        for fit in plan:
            name, spent = fit.member, results.seconds.get(fit.member, 0)
            is_late = (
                deadline and time.monotonic() + (spent / fit.fold if fit.fold else seconds[name]) > deadline
            )
            if (
                fit.fold != len(results.held_out.get(name, ()))
                or name in results.failures
                or (is_late and results.held_out)
            ):
                continue
            if not fit.fold:
                log.info(f"Training {name}.")
            self._fit_member(fit, self._for_member(self._of_fold(view, fit.fold), fit), results, monitor)
            self.history.done = not (results.held_out and monitor.should_stop())
            results.save(now=not self.history.done)
            if not self.history.done:
                break
        for name in names:
            if name not in results.held_out:
                results.failures.setdefault(name, "It would take too long; --minutes gives more time.")
        results.save(now=self.config.runs > 1)
        return results

    def _deadline(self, monitor: Monitor) -> float | None:
        """For this seed's fits. It gets an even share of the time that is left."""
        if self.config.minutes is None:
            return None
        now, seeds_left = time.monotonic(), max(self.config.seed + self.config.runs - self.seed, 1)
        left = monitor.started + 60 * self.config.minutes - now
        return now + SHARE_OF_BUDGET * max(left, 0) / min(seeds_left, self.config.runs)

    def _fit_member(self, fit: Fit, view: View, results: FoldResults, monitor: Monitor) -> None:
        start, member = time.perf_counter(), self._member(fit)
        try:
            with reporting_out_of_memory():
                member.fit(
                    self._to_choose_on(view, fit),
                    Monitor(should_stop=monitor.should_stop if results.held_out else lambda: False),
                )
                logits = self._logits(member, fit, view, np.flatnonzero(view.split == Part.VAL))
        except (HyperError, ImportError, OSError) as error:
            results.failures[fit.member] = first_line(error) + "."
            log.warning(f"Going on without more of {fit.member}: {results.failures[fit.member]}")
            return
        if member.history.done:
            arrays = prefixed(f"{fit.member}.{fit.fold}", member.save())
            self.arrays |= arrays
            results.add(fit, arrays, logits, time.perf_counter() - start)

    def _member(self, fit: Fit) -> Predictor:
        kind, _, _, settings = MEMBERS[fit.member]
        values, objective = {"model": fit.member, **settings}, cast(Objective, self.objective)
        if fit.member in NETWORKS:
            values, objective = values | {"label_context": self.config.label_context}, ByLoss(objective)
        config = kind.settled(validated(kind.Config, fit.member, {"The blend": values}), self.runtime)
        return kind(config, objective, self.runtime, self.seed + 1000 * fit.fold)

    def _folds_of(self, view: View) -> Integers:
        """Which fold held each node out, or -1."""
        if self._folds[0] is not (hashes := view.hypergraph.node_hashes):
            folds = np.append(self.arrays["fold"], -1).astype(np.int8)
            self._folds = hashes, folds[positions(self.arrays["labelled"], hashes)]
        return self._folds[1]

    def _of_fold(self, view: View, fold: int) -> View:
        folds = self._folds_of(view)
        return replace(view, split=np.where(folds == fold, np.int8(Part.VAL), _parts(folds >= 0, Part.TRAIN)))

    def _to_choose_on(self, view: View, fit: Fit) -> View:
        """Propagation only picks the best of many candidates, which would flatter it on the same rows."""
        if fit.member != "propagation" or (count := self.arrays["fold"].max() + 1) < 3:
            return view
        other = self._of_fold(view, (fit.fold + 1) % count)
        return replace(
            other, split=np.where(view.split == Part.VAL, Part.NONE, cast(np.ndarray, other.split))
        )

    def _for_member(self, view: View, fit: Fit) -> View:
        """The training rows' context must not hold the held-out labels. With the memberships beside it, a
        model could work those out, and its held-out score would flatter it."""
        seen, fold = view.labelled_rows() if MEMBERS[fit.member].sees_rows else view, fit.fold
        if seen.context is None:
            return seen
        if fold not in self._contexts:
            transform = LabelContext(self.config, self.objective.num_outputs)
            own = transform.apply(view, unprefixed("label_context", self.arrays)).context
            self._contexts[fold] = cast(np.ndarray, own)[view.split == Part.TRAIN]
        context = seen.context.copy()
        context[seen.split == Part.TRAIN] = self._contexts[fold]
        return replace(seen, context=context)

    def _logits(self, member: Predictor, fit: Fit, view: View, nodes: Integers) -> np.ndarray:
        if MEMBERS[fit.member].sees_rows:
            return member.predict(view.rows(nodes))
        shown = view.targets.only(self._folds_of(view) != fit.fold)
        return member.predict(replace(view, split=None, targets=shown))[nodes]

    def _labels_of_folds(self, labels: Integers, count: int) -> Integers:
        """Of the first `count` folds, in the order of a member's held-out logits."""
        return np.concatenate([labels[self.arrays["fold"] == fold] for fold in range(count)])

    def _blend(self, held_out: Mapping[str, list[np.ndarray]], labels: Integers, folds: int) -> np.ndarray:
        """[folds + 1, members]: for each fold's nodes, and last for all others.

        A member with fewer folds joins the blend of those with more, on the rows that it has.
        """
        names, factors = list(MEMBERS), np.zeros((folds + 1, len(MEMBERS)))
        for count in sorted({len(parts) for parts in held_out.values()}, reverse=True):
            truth = self._labels_of_folds(labels, count)
            logits = {
                name: np.concatenate(parts[:count]) for name, parts in held_out.items() if len(parts) >= count
            }
            joining = [name for name in logits if len(held_out[name]) == count]
            candidates, before = [logits[name] for name in joining], factors[-1].copy()
            usual = np.array([MEMBERS[name].usual_weight for name in joining])
            if earlier := [name for name in logits if name not in joining]:
                weight = sum(MEMBERS[name].usual_weight for name in earlier)
                candidates.append(
                    blended(
                        self.objective,
                        before[[*map(names.index, earlier)]],
                        [logits[name] for name in earlier],
                    )
                )
                usual = np.append(usual, weight)
            found = fit_blend(self.objective, np.stack(candidates), truth, usual / usual.sum())
            factors[-1] = before * found[-1]
            factors[-1, [*map(names.index, joining)]] = found[: len(joining)]
            factors[:count] = factors[-1]
        return factors

    def _ranked(self, results: FoldResults, labels: Integers) -> list[dict[str, Any]]:
        rows, weights = [], self.arrays["factors"][-1] / max(self.arrays["factors"][-1].sum(), 1e-9)
        for name, weight in zip(MEMBERS, weights.tolist(), strict=True):
            row: dict[str, Any] = {
                "name": name,
                "score": None,
                "weight": weight,
                "note": results.failures.get(name),
            }
            if parts := results.held_out.get(name, []):
                truth = self._labels_of_folds(labels, len(parts))
                row["score"] = float(
                    self.objective.score(torch.as_tensor(np.concatenate(parts)), torch.as_tensor(truth))
                )
            if parts or row["note"]:
                rows.append(row | {"folds": len(parts), "seconds": results.seconds.get(name, 0)})
        return sorted(rows, key=lambda row: -row["weight"])

    def members(self) -> list[dict[str, Any]]:
        return self._leaderboard

    def held_out(self, view: View) -> Mask:
        """A short budget leaves the later folds without any member."""
        folds = range(len(self.arrays["factors"]) - 1)
        has_members = [any(unprefixed(f"{name}.{fold}", self.arrays) for name in MEMBERS) for fold in folds]
        return np.append(has_members, False)[self._folds_of(view)]

    def predict(self, view: View) -> np.ndarray:
        view, factors = self.transformed(view), self.arrays["factors"]
        folds = np.where(self.held_out(view), self._folds_of(view), np.int8(-1))
        total = np.zeros((len(folds), self.objective.num_outputs), np.float32)
        for name, of_member in zip(MEMBERS, factors.T, strict=True):
            trained = {
                fold: arrays
                for fold in range(len(factors) - 1)
                if (arrays := unprefixed(f"{name}.{fold}", self.arrays))
            }
            for fold, arrays in trained.items():
                of_own, of_others = of_member[fold], of_member[-1] / len(trained)
                parts = view.wanted_in_pieces(
                    ((folds == fold) & (of_own > 0)) | ((folds < 0) & (of_others > 0))
                )
                (member := self._member(Fit(name, fold))).load(arrays)
                for nodes in parts if MEMBERS[name].sees_rows or not parts else [np.concatenate(parts)]:
                    logits = self.objective.bounded(self._logits(member, Fit(name, fold), view, nodes))
                    total[nodes] += np.where(folds[nodes] < 0, of_others, of_own)[:, None] * logits
        return total

    def hardware(self) -> dict[str, str]:
        return {
            "device": str(self.runtime.device),
            "backend": self.runtime.single_pass_backend,
            "precision": "mixed",
        }


def _parts(nodes: Mask, part: Part) -> Integers:
    return np.where(nodes, np.int8(part), np.int8(Part.NONE))
