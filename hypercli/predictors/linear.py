"""Logistic regression, or linear regression for a number."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from hypercli.additions.base import NODE_TASKS
from hypercli.data.targets import NodeNumbers
from hypercli.engine.loop import Monitor
from hypercli.features.matrix import FeatureMatrix, commonest_columns
from hypercli.features.view import View
from hypercli.predictors.base import Size
from hypercli.predictors.node_objective import NodeObjective
from hypercli.predictors.transforming import TransformingPredictor, settings_with_additions
from hypercli.settings import RunSettings

ITERATIONS = 50
DENSE_LENGTH = 1.5  # of a typical row's dense columns; each block of sparse ones has length 1
MOST_WEIGHTS = 4_000_000  # beyond that, the rarest sparse columns are left out


class Regression(NamedTuple):
    weight: np.ndarray  # [features, classes]
    bias: np.ndarray

    def logits(self, features: FeatureMatrix) -> np.ndarray:
        sparse_weight, dense_weight = np.split(self.weight, [features.sparse.shape[1]])
        return features.sparse @ sparse_weight + features.dense @ dense_weight + self.bias


def regressions(
    objective: NodeObjective,
    x: FeatureMatrix,
    targets: np.ndarray,
    penalties: Iterable[float],
    dense_scale: float = 1,
    weights: np.ndarray | None = None,
) -> Iterator[Regression]:
    """For each L2 penalty in turn, starting from the last one's solution.

    scikit-learn would need the dense columns as sparse ones, and in float64, which is many times slower.
    """
    num_classes = objective.num_outputs
    used = commonest_columns(x.sparse, MOST_WEIGHTS // num_classes)
    part = FeatureMatrix(x.sparse[:, used].astype(np.float32), x.dense * np.float32(dense_scale))

    def loss_and_gradient(flat: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        bias, weight = np.split(flat.astype(np.float32).reshape(-1, num_classes), [1])
        loss, errors = objective.total_loss(Regression(weight, bias).logits(part), targets, weights)
        of_weight = np.vstack([part.sparse.T @ errors, part.dense.T @ errors]) + penalty * weight
        loss += penalty / 2 * np.square(weight).sum(dtype=float)
        return loss, np.concatenate([errors.sum(0), of_weight.ravel()], dtype=float)

    flat = np.concatenate([objective.constant(targets), np.zeros(part.width * num_classes)])
    for penalty in penalties:
        options = {"maxiter": ITERATIONS, "maxcor": 5, "ftol": 1e-5}
        with threadpool_limits(1, "blas"):  # NumPy's and SciPy's pools would fight over the cores
            flat = minimize(loss_and_gradient, flat, (penalty,), "L-BFGS-B", jac=True, options=options).x
        bias, of_sparse, of_dense = np.split(flat.reshape(-1, num_classes), [1, 1 + len(used)])
        weight = np.zeros((x.width, num_classes), np.float32)
        weight[used], weight[x.sparse.shape[1] :] = of_sparse, dense_scale * of_dense
        yield Regression(weight, bias[0].astype(np.float32))


def least_loss(
    objective: NodeObjective, candidates: Iterable[Regression], x: FeatureMatrix, targets: np.ndarray
) -> Regression:
    return min(candidates, key=lambda each: objective.total_loss(each.logits(x), targets)[0])


class LinearSettings(RunSettings):
    penalty: float = Field(
        0.3,
        gt=0,
        le=1e9,
        description="The smallest L2 penalty; larger multiples of it are tried too, and validation chooses.",
    )


class Linear(TransformingPredictor):
    Config = settings_with_additions("Linear", LinearSettings)
    tasks = NODE_TASKS
    objective: NodeObjective

    def fit(self, view: View, monitor: Monitor) -> None:
        view = self.training_table(view)
        x, labels, (train, val) = view.features, view.targets.values, view.rows_to_fit()
        scale, penalty = DENSE_LENGTH / math.sqrt(max(x.dense.shape[1], 1)), self.config.penalty
        factors = (100, 30, 10, 1) if isinstance(view.targets, NodeNumbers) else (10, 1)
        candidates = regressions(
            self.objective, x.rows(train), labels[train], penalty * np.array(factors), scale
        )
        self.arrays |= least_loss(self.objective, candidates, x.rows(val), labels[val])._asdict()

    def predict(self, view: View) -> np.ndarray:
        regression = Regression(self.arrays["weight"], self.arrays["bias"])
        return self.by_rows(view, lambda rows: regression.logits(rows.features))

    @staticmethod
    def seconds(size: Size) -> float:
        per_class = 1.2e-8 * size.rows * (size.dense + 3 * size.entries) + 1.5e-6 * size.sparse
        return 0.05 + per_class * size.classes + 4e-7 * size.many_nodes
