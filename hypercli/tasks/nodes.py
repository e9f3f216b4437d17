"""Calibrating, scoring and predicting a target per node, be it a class, a number or several labels.

A predictor's *outputs* are calibrated to *estimates*: probabilities, or numbers in the user's unit. From
those the task *decides* what it writes as the label.
"""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hypercli.additions.base import Arrays
from hypercli.data.arrays import Integers, Mask
from hypercli.data.scores import Metric, Spread
from hypercli.data.size import is_large
from hypercli.data.splits import Part
from hypercli.errors import InputError
from hypercli.features.view import View
from hypercli.predictors.node_objective import NodeObjective
from hypercli.predictors.transforming import prefixed, unprefixed
from hypercli.tasks.base import AsPredicted, Assessment, Fitted
from hypercli.tasks.continuity import (
    require_same_spelling,
)
from hypercli.tasks.expectation import Outlook, TrackRecord
from hypercli.tasks.heuristics import fit_regression, heuristic_scores
from hypercli.tasks.metrics import bounded_interval
from hypercli.tasks.newcomers import fit_newcomers, newcomer_outputs, unfamiliar
from hypercli.tasks.node_inputs import NodeInputs
from hypercli.tasks.profiles import sample
from hypercli.tasks.reports import Expectation, PredictorScore, ScoreReport, Summary

Alteration = Callable[[View], View]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NodeAssessment(Assessment):
    truth: np.ndarray
    predicted: np.ndarray
    heuristics: dict[str, float | None]
    test_set: bytes
    calibration: Arrays
    predictor_nodes: Mask  # on which the predictor is scored
    estimates: np.ndarray  # of those, as `predict` computes them
    unlabelled: np.ndarray  # the estimates of `unlabelled_sample`


class NodeTask(NodeInputs):
    Report: ClassVar[type[Summary]] = ScoreReport
    estimate_type: type = np.float32  # in a track record
    objective: NodeObjective

    # What each kind of target defines.

    @abstractmethod
    def fit_calibration(self, fitted: Fitted, rows: Mask) -> None:
        """Fit on these held-out rows what `calibrated` and `decide` need."""

    @abstractmethod
    def activated(self, outputs: np.ndarray) -> np.ndarray:
        """The estimates for outputs that need no calibration."""

    @abstractmethod
    def decide(self, estimates: np.ndarray, calibrations: Sequence[Arrays]) -> np.ndarray:
        """In the form of the targets' values."""

    @abstractmethod
    def written(self, estimates: np.ndarray, calibrations: Sequence[Arrays]) -> dict[str, Any]:
        """The table's columns from `label` on, other than `source`."""

    def as_if_unlabelled(self, fitted: Fitted, estimates: np.ndarray) -> np.ndarray:
        """After what having had no label says of a node."""
        return estimates

    def row_weights(self, fitted: Fitted, nodes: Integers) -> np.ndarray:
        """How much commoner these labelled nodes' targets are among the unlabelled nodes."""
        return np.ones(len(nodes))

    def further_scores(self, fitted: Fitted, rows: Mask) -> dict[str, Any]:
        """For a seed's record, on its test nodes."""
        return {}

    @property
    def expected_metrics(self) -> dict[str, Metric]:
        return {"expected_score": self.objective.metric}

    # One seed.

    def for_scoring(self, fitted: Fitted) -> Fitted:
        if not is_large(self.hypergraph):
            return fitted
        wanted = self.targets.is_known | (fitted.split != Part.NONE)
        wanted[self.unlabelled_sample] = True
        return replace(fitted, wanted=wanted)

    def calibrate(self, fitted: Fitted) -> None:
        validated, values = fitted.validated_on, self.learnable.values
        self.fit_calibration(fitted, validated)
        fitted.record["val_score"] = self.score(fitted, validated)
        is_val = both if (both := validated & (fitted.split == Part.VAL)).any() else validated
        regression = fit_regression(self.objective, fitted.view.features, values, fitted.split)
        fitted.calibration |= fit_newcomers(fitted.predictor, fitted.view, regression, is_val, values[is_val])
        fitted.heuristics = heuristic_scores(fitted, regression, self.heuristic_score)
        fitted.calibration |= prefixed("track_record", self._track_record(fitted)._asdict())

    def heuristic_score(self, outputs: np.ndarray, rows: Mask) -> float:
        estimates = self.activated(outputs.astype(np.float64))
        return self.measure(estimates, self.decide(estimates, []), rows)

    def study_scores(self, fitted: Fitted) -> dict[str, float]:
        self.fit_calibration(fitted, fitted.validated_on)
        return super().study_scores(fitted)

    def calibrated(self, fitted: Fitted, outputs: np.ndarray) -> np.ndarray:
        scaled = outputs.astype(np.float64) / fitted.record.get("temperature", 1)
        return self.activated(scaled + fitted.calibration.get("class_bias", 0))

    def _by_origin(self, fitted: Fitted, estimates: np.ndarray, rows: Mask | Integers) -> np.ndarray:
        had_none = (fitted.split[rows] == Part.NONE) | ~self.is_given[rows]
        if (adjusted := self.as_if_unlabelled(fitted, estimates)) is not estimates:
            estimates[had_none] = adjusted[had_none]
        return estimates

    def decisions(self, fitted: Fitted, rows: Mask) -> tuple[np.ndarray, np.ndarray]:
        """One seed's estimates and labels, given the labels that it learnt from."""
        estimates = self._by_origin(fitted, self.calibrated(fitted, fitted.outputs[rows]), rows)
        return estimates, self.decide(estimates, [fitted.calibration])

    def measure(self, estimates: np.ndarray, decided: np.ndarray, rows: Mask) -> float:
        """By the run's metric. The estimates and decisions are those of these rows."""
        return self.objective.measure(self.objective.metric, estimates, decided, self.targets.values[rows])

    def score(self, fitted: Fitted, rows: Mask) -> float:
        return self.measure(*self.decisions(fitted, rows), rows)

    def estimates(self, fitted: Fitted, shown: Mask, alter: Alteration | None = None) -> np.ndarray:
        """One seed's share of what `predict` computes. `alter` changes what the predictor sees."""
        predictor, graph = fitted.predictor, self.disguised.hypergraph
        if alter or (predictor.reads_labels and (shown != fitted.learnt_from).any()):
            view = replace(self.view(predictor.seed, shown), wanted=fitted.wanted)
            outputs = predictor.predict(view := alter(view) if alter else view)
        else:
            view, outputs = fitted.view, fitted.outputs
        estimates = np.zeros(outputs.shape, np.float32 if is_large(graph) else np.float64)
        for nodes in view.wanted_in_pieces():
            estimates[nodes] = self._by_origin(fitted, self.calibrated(fitted, outputs[nodes]), nodes)
        alone = unfamiliar(graph.degree, fitted.split == Part.TRAIN, self.position < 0)
        if predictor.uses_hypergraph and alone.any():
            temperature = fitted.record.get("temperature", 1)
            outputs = newcomer_outputs(predictor, view, alone, fitted.calibration, temperature)
            estimates[alone] = self._by_origin(fitted, self.activated(outputs), alone)
        return estimates

    def assess(self, fitted: Fitted) -> NodeAssessment:
        scored, (nodes, estimates, unlabelled) = self._scored(fitted), self._as_predicted(fitted)
        own, predicted = self.decisions(fitted, scored)
        record = fitted.record | self.further_scores(fitted, scored)
        record |= {"test_score": self.measure(own, predicted, scored), "test_nodes": int(scored.sum())}
        return NodeAssessment(
            record, self.targets.values[scored], predicted, fitted.heuristics, fitted.test_set,
            self._with_track_record(fitted), nodes, estimates, unlabelled,
        )  # fmt: skip

    def _scored(self, fitted: Fitted) -> Mask:
        """On other data, every labelled node that the seed neither trained nor validated on."""
        scored = fitted.split == Part.TEST
        if self.is_other:
            require_same_spelling(self.dataset, self.schema, self.position)
            scored = self.targets.is_known & ~np.isin(fitted.split, (Part.TRAIN, Part.VAL))
        if not scored.any():
            raise InputError(
                f"{self.dataset.name} has no labelled node that the run neither trained nor validated on. "
                "Add such labels, or use `hyper predict`."
            )
        return scored

    def _as_predicted(self, fitted: Fitted) -> AsPredicted:
        if fitted.as_predicted is None:
            scored, sampled = self._scored(fitted), self.unlabelled_sample
            nodes = marked if (marked := scored & ~self.is_given).any() else scored
            estimates = self.estimates(fitted, self.is_given & ~nodes)
            of_scored = estimates[nodes].astype(float)
            # `predict` shows the test labels too, and must expect the same score. On large data the
            # difference is not worth another pass.
            if len(sampled) and not marked.any() and fitted.predictor.reads_labels and fitted.wanted is None:
                del estimates
                estimates = self.estimates(fitted, self.is_given)
            fitted.as_predicted = AsPredicted(nodes, of_scored, estimates[sampled].astype(float))
        return fitted.as_predicted

    # What to expect on the unlabelled nodes.

    def _track_record(self, fitted: Fitted) -> TrackRecord:
        """Of the validation nodes and, on the run's own data, the test nodes."""
        is_held_out = fitted.validated_on & self.learnable.is_known
        tested, of_tested = np.zeros_like(is_held_out), np.zeros((0, self.objective.num_outputs))
        if not self.is_other:
            tested, of_tested, _ = self._as_predicted(fitted)
        nodes = sample(self.hypergraph, is_held_out | tested, self.objective.num_outputs)
        estimates, is_given = self.calibrated(fitted, fitted.outputs[nodes]), self.is_given[nodes]
        estimates[tested[nodes]] = of_tested[np.searchsorted(np.flatnonzero(tested), nodes[tested[nodes]])]
        estimates[is_given] = self.as_if_unlabelled(fitted, estimates[is_given])
        columns = self.profiler.columns_to_compare()
        return TrackRecord(
            columns, self.profiler.profiles(nodes, columns), estimates.astype(self.estimate_type),
            self.targets.values[nodes], fitted.view.unit_hashes[nodes], self.row_weights(fitted, nodes),
        )  # fmt: skip

    def _with_track_record(self, fitted: Fitted) -> Arrays:
        """Its calibration. A run from before there were track records gets one from the data at hand."""
        if "track_record.truth" in fitted.calibration or not len(self.unlabelled_sample):
            return fitted.calibration
        return fitted.calibration | prefixed("track_record", self._track_record(fitted)._asdict())

    def expectations(self, seeds: Sequence[Fitted], estimates: np.ndarray) -> dict[str, Expectation | None]:
        """For the nodes without a given label, from the `mean_estimates` of all nodes."""
        calibrations = [self._with_track_record(replace(fitted)) for fitted in self.chosen(seeds)]
        return self._expectations(calibrations, estimates[self.unlabelled_sample].astype(float))

    def _expectations(self, calibrations: Sequence[Arrays], estimates: np.ndarray) -> dict[str, Any]:
        found: dict[str, Any] = {"expected_accuracy": None, "expected_score": None}
        if not len(estimates):
            return found
        record = TrackRecord.pooled(
            [TrackRecord(**unprefixed("track_record", each)) for each in calibrations]
        )
        if not len(record.truth):
            return found
        record = record._replace(estimates=record.estimates.astype(float))
        outlook = Outlook(
            self.objective, self.schema, record, lambda each: self.decide(each, calibrations),
            self.profiler.profiles(self.unlabelled_sample, record.columns), estimates,
            int((~self.is_given).sum()), self.profiler.phrases(record.columns),
        )  # fmt: skip
        return found | {key: outlook.expectation(metric) for key, metric in self.expected_metrics.items()}

    # All seeds.

    def summarise(self, assessments: Sequence[NodeAssessment]) -> dict[str, Any]:
        records = [each.record for each in assessments]
        members = [assessments[i] for i in self._averaged(records, [each.test_set for each in assessments])]
        calibrations, nodes = [each.calibration for each in members], members[0].predictor_nodes
        estimates, unlabelled = (
            reduce(np.add, (getattr(each, name) for each in members)) / len(members)
            for name in ("estimates", "unlabelled")
        )
        fields = super().summarise(assessments) | self._expectations(calibrations, unlabelled)
        fields |= self.predictor_scores(estimates, calibrations, nodes)
        if self.is_other:
            fields["baselines"] = {}
        elif methods := assessments[0].heuristics:
            scores: dict[str, list[Any]] = {
                name: [each.heuristics[name] for each in assessments] for name in methods
            }
            fields["baselines"] = {
                name: None if None in values else Spread.of(values) for name, values in scores.items()
            }
        return fields

    def predictor_scores(self, estimates: np.ndarray, calibrations: Sequence[Arrays], nodes: Mask) -> Any:
        """The fields of a report on what `predict` uses."""
        metric, decided = self.objective.metric, self.decide(estimates, calibrations)
        scorer = self.objective.scorer(metric, estimates, decided, self.targets.values[nodes])
        low, high = bounded_interval(metric, scorer, *estimates.shape)
        score = self.measure(estimates, decided, nodes)
        return {
            "predictor": PredictorScore(
                metric=metric.name, score=score, low=low, high=high, test_nodes=len(estimates)
            )
        }

    def chosen(self, seeds: Sequence[Fitted]) -> list[Fitted]:
        """Those whose mean `predict` uses."""
        places = self._averaged([each.record for each in seeds], [each.test_set for each in seeds])
        return [seeds[place] for place in places]

    def mean_estimates(self, seeds: Sequence[Fitted], alter: Alteration | None = None) -> np.ndarray:
        """Of all nodes, with every given label shown."""
        chosen = self.chosen(seeds)
        if chosen[0].predictor.reads_labels and not (alter or self.is_given.any()):
            log.warning(
                f"{self.dataset.name} has no known labels, which this run learned to use. "
                "Expect less than its test score."
            )
        # Each on a copy, so that its outputs go with it.
        total = reduce(np.add, (self.estimates(replace(each), self.is_given, alter) for each in chosen))
        total /= len(chosen)
        return total

    def decided(self, seeds: Sequence[Fitted], estimates: np.ndarray) -> np.ndarray:
        return self.decide(estimates, [each.calibration for each in self.chosen(seeds)])

    def table(self, seeds: Sequence[Fitted], estimates: np.ndarray) -> pd.DataFrame:
        """What `predict` writes. A given label comes back as it is."""
        columns = self.written(estimates, [each.calibration for each in self.chosen(seeds)])
        first = {"id": self.dataset.hypergraph.ids, "label": columns.pop("label")}
        source = pd.array(["predicted", "given"], dtype="str").take(self.is_given.view(np.int8))
        return pd.DataFrame(first | {"source": source} | columns, copy=False)

    def predictions(self, seeds: Sequence[Fitted]) -> pd.DataFrame:
        return self.table(seeds, self.mean_estimates(seeds))

    def _averaged(self, records: Sequence[Mapping[str, Any]], test_sets: Sequence[bytes]) -> list[int]:
        """Where the seeds test on different nodes, as on a benchmark, each has trained on the others' test
        nodes and no mean of them could be scored. Then the best on validation serves alone."""
        seeds, sign = list(range(len(records))), self.objective.metric.sign
        if len(set(test_sets)) == 1:
            return seeds
        return [max(seeds, key=lambda seed: sign * records[seed]["val_score"])]


def mean_of(calibrations: Sequence[Arrays], key: str) -> np.ndarray | None:
    """Over the seeds that have fitted it."""
    fitted = [each[key] for each in calibrations if key in each]
    return np.mean(fitted, axis=0) if fitted else None
