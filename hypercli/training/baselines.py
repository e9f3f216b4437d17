"""What simple methods score on a run's split. Each is tuned on the validation nodes."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from hypercli.data.encoding import Blocks
from hypercli.data.hypergraph import Hypergraph, Integers
from hypercli.data.splits import Part
from hypercli.training.scores import accuracy

INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0)
MAX_REGRESSION_ROWS = 50_000
PROPAGATION_STEPS = 20
RESTART = 0.2


def baseline_scores(graph: Hypergraph, features: Blocks, parts: Integers) -> dict[str, float | None]:
    train, val, test = (np.flatnonzero(parts == part) for part in (Part.TRAIN, Part.VAL, Part.TEST))
    known = graph.labels[train]
    majority = np.bincount(known).argmax()

    def at_best_validation(candidates: Iterator[Callable[[Integers], Integers]]) -> float:
        best = max(candidates, key=lambda predict: accuracy(graph.labels[val], predict(val)))
        return accuracy(graph.labels[test], best(test))

    can_regress = features.width and len(np.unique(known)) > 1
    return {
        "majority_class": accuracy(graph.labels[test], np.full(len(test), majority)),
        "features_alone": at_best_validation(_regressions(features, train, known)) if can_regress else None,
        "label_propagation": at_best_validation(_propagations(graph, train, known, majority)),
    }


def _regressions(
    features: Blocks, train: Integers, known: Integers
) -> Iterator[Callable[[Integers], Integers]]:
    x = features.whole() if features.sparse.shape[1] else features.dense
    sample = np.random.default_rng(0).permutation(len(train))[:MAX_REGRESSION_ROWS]
    for inverse_penalty in INVERSE_PENALTIES:
        with warnings.catch_warnings():
            # Validation judges the fit, converged or not, and however many of the classes are rare.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(C=inverse_penalty).fit(x[train[sample]], known[sample])
        yield lambda nodes, model=model: model.predict(x[nodes])  # type: ignore[misc]


def _propagations(
    graph: Hypergraph, train: Integers, known: Integers, majority: np.intp
) -> Iterator[Callable[[Integers], Integers]]:
    """Label spreading on the normalised hypergraph (Zhou et al., 2006), with candidates after each step."""
    members = graph.members.astype(np.float32)
    sizes, root_degree = np.maximum(members.sum(1), 1)[:, None], np.maximum(members.sum(0), 1)[:, None] ** 0.5
    seeds = np.zeros((graph.num_nodes, len(graph.classes)), np.float32)
    seeds[train, known] = 1
    mass = seeds
    for _ in range(PROPAGATION_STEPS):
        spread = members.T @ (members @ (mass / root_degree) / sizes) / root_degree
        mass = (1 - RESTART) * spread + RESTART * seeds
        # Dividing by each class's total keeps a large class from flooding a dense hypergraph.
        for balance in (0, 0.5, 1):
            yield partial(_strongest, mass, np.maximum(mass.sum(0), 1e-30) ** balance, majority)


def _strongest(mass: np.ndarray, divisor: np.ndarray, majority: np.intp, nodes: Integers) -> Integers:
    return np.where(mass[nodes].any(1), (mass[nodes] / divisor).argmax(1), majority)
