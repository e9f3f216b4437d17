"""Gradient-boosted trees, by LightGBM."""

from functools import partial
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from scipy.special import expit

from hypercli.additions.base import NODE_TASKS, Arrays
from hypercli.data.arrays import Integers, one_hot
from hypercli.data.scores import RMSE
from hypercli.data.targets import NodeClasses, NodeLabels
from hypercli.engine.loop import Monitor
from hypercli.features.matrix import FeatureMatrix, commonest_columns
from hypercli.features.view import View
from hypercli.predictors.base import Size
from hypercli.predictors.node_objective import NodeObjective
from hypercli.predictors.transforming import TransformingPredictor, settings_with_additions
from hypercli.settings import RunSettings

SPARSE_COLUMNS = 150  # a tree can do little with a rare word or group, and each costs time
COLUMNS_PER_TREE = 40  # for classes
COLUMNS_OTHERWISE = 160  # for a number or a label, of which few columns tell
LEAVES_FOR_A_LABEL = 8  # most labels are rare
HUBER = 0.4  # in standard deviations
PATIENCE = 12
MOST_PAIRS = 2_000_000  # of a candidate column and an output
PSEUDO_COUNT = 20  # rows, so that no rare column or class stands out by chance
MANY_WALKS = 2e7  # rows × trees, from which it pays to load compiled code


class TreeSettings(RunSettings):
    rounds: int = Field(
        400, ge=1, le=100_000, description="The most boosting rounds; validation decides when to stop."
    )
    lr: float = Field(0.1, gt=0, le=1, description="The learning rate of the boosting.")
    leaves: int = Field(
        31, ge=2, le=4096, description="The most leaves of a tree; data with few labels gets fewer."
    )


class Trees(TransformingPredictor):
    Config = settings_with_additions("Trees", TreeSettings)
    tasks = NODE_TASKS
    objective: NodeObjective
    _forest: Any = None  # kept, since a blend asks for a piece of the rows at a time

    def fit(self, view: View, monitor: Monitor) -> None:
        import lightgbm

        view = self.training_table(view)
        x, labels, (train, val) = view.features, view.targets.values, view.rows_to_fit()
        self.arrays["columns"] = _telling_columns(x.sparse[train], self._as_matrix(view, train))
        fitted, held_out = (
            lightgbm.Dataset(self._dense(x.rows(rows)), labels[rows] if labels.ndim == 1 else 0 * rows)
            for rows in (train, val)
        )
        loss, validation = self._loss(view)
        per_tree = COLUMNS_PER_TREE if isinstance(view.targets, NodeClasses) else COLUMNS_OTHERWISE
        leaves = LEAVES_FOR_A_LABEL if isinstance(view.targets, NodeLabels) else max(len(train) // 300, 6)
        parameters = {
            "objective": loss,
            "metric": "None" if validation else "",  # the loss itself, where LightGBM knows it
            "num_class": self.objective.num_outputs,
            "learning_rate": self.config.lr,
            "num_leaves": min(self.config.leaves, leaves),
            "feature_fraction": min(per_tree / (x.dense.shape[1] + len(self.arrays["columns"]) + 1), 0.5),
            "alpha": HUBER,
            "min_data_in_leaf": min(20, max(len(train) // 20, 2)),
            "min_sum_hessian_in_leaf": 0.5,
            "lambda_l2": min(10, len(train) / 50),
            "max_bin": 31,
            "seed": self.seed % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
            "verbose": -1,
        }
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        booster = lightgbm.train(
            parameters, fitted, self.config.rounds, [held_out], feval=validation, callbacks=[stop]
        )
        self.load(self.arrays | {"text": np.frombuffer(booster.model_to_string().encode(), np.uint8)})

    def _as_matrix(self, view: View, rows: Integers) -> sparse.csr_array:
        targets = view.targets.values[rows]
        if isinstance(view.targets, NodeClasses):
            return one_hot(targets, self.objective.num_outputs)
        return sparse.csr_array(targets.reshape(len(rows), -1))

    def _loss(self, view: View) -> tuple[Any, Any]:
        """LightGBM has none for several labels, so it gets the derivatives and the validation loss."""
        if isinstance(view.targets, NodeClasses):
            return "multiclass", None
        if not isinstance(view.targets, NodeLabels):
            return "l2" if self.objective.metric == RMSE else "huber", None
        train, val = (view.targets.values[rows] for rows in view.rows_to_fit())
        start = self.arrays["start"] = self.objective.constant(train)

        def derivatives(outputs: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            p = expit(outputs.reshape(train.shape) + start)
            return p - train, p * (1 - p)

        def validation(outputs: np.ndarray, _: Any) -> tuple[str, float, bool]:
            return "loss", self.objective.total_loss(outputs.reshape(val.shape) + start, val)[0], False

        return derivatives, validation

    def predict(self, view: View) -> np.ndarray:
        text, width = self.arrays["text"].tobytes().decode(), self.objective.num_outputs
        count = view.hypergraph.num_nodes if view.wanted is None else view.wanted.sum()
        scores: Any = None
        threads = torch.get_num_threads()
        if count * text.count("\nTree=") > MANY_WALKS:
            from hypercli.predictors.forest import MOST_LEAVES, Forest

            if self.config.leaves <= MOST_LEAVES:
                self._forest = self._forest or Forest.of(text)
                scores = partial(self._forest.raw_scores, outputs=width, threads=threads)
        if scores is None:
            import lightgbm

            scores = partial(lightgbm.Booster(model_str=text).predict, raw_score=True, num_threads=threads)

        def outputs(rows: View) -> np.ndarray:
            return np.reshape(scores(self._dense(rows.features)), (-1, width)) + self.arrays.get("start", 0)

        return self.by_rows(view, outputs)

    def load(self, arrays: Arrays) -> None:
        self.arrays, self._forest = arrays, None

    def _dense(self, x: FeatureMatrix) -> np.ndarray:
        return np.hstack([x.dense, x.sparse[:, self.arrays["columns"]].toarray()], dtype=np.float32)

    @staticmethod
    def seconds(size: Size) -> float:
        return 0.05 + size.classes * (0.01 + 2e-5 * size.rows + 1.5e-7 * size.many_nodes)


def _telling_columns(x: sparse.csr_array, targets: sparse.csr_array) -> Integers:
    """Those whose presence goes most with some class, label or the number, by a squared correlation."""
    candidates = commonest_columns(x, MOST_PAIRS // targets.shape[1])
    present, rows = (x[:, candidates] != 0).astype(np.float32), x.shape[0]
    counts, mean = present.sum(0)[:, None], targets.sum(0) / rows
    variance = targets.power(2).sum(0) / rows - mean**2 + PSEUDO_COUNT / rows
    covariance = (present.T @ targets).toarray() - counts * mean
    strength = (covariance**2 / variance / (counts * (1 - counts / rows) + PSEUDO_COUNT)).max(1, initial=0)
    return np.sort(candidates[np.argsort(-strength, kind="stable")[:SPARSE_COLUMNS]])
