"""What a study can measure on a trained run. Each measure gives named numbers."""

from collections.abc import Callable, Iterable

import numpy as np

from hypercli.data.splits import Part
from hypercli.errors import InputError
from hypercli.studies.tasks import Score
from hypercli.training.runs import TrainedRun
from hypercli.training.scores import accuracy

SMOOTHING = 5  # validations


def validation(run: TrainedRun) -> Score:
    """The best mean over neighbouring validations. The single best would favour settings that jitter."""
    curve = np.array([check.val_accuracy for check in run.fit.curve])
    window = min(SMOOTHING, len(curve))
    return {"validation": float(np.convolve(curve, np.ones(window), "valid").max() / window)}


def test(run: TrainedRun) -> Score:
    return {
        "val_accuracy": accuracy(*run.outcome(Part.VAL)),
        "test_accuracy": accuracy(*run.outcome(Part.TEST)),
    }


def gates(run: TrainedRun) -> Score:
    """How well the broadcast gates, and node degree alone, tell original members from injected ones."""
    from sklearn.metrics import roc_auc_score

    graph = run.graph
    if graph.added is None or not graph.added.nnz:
        raise InputError(f"The injected members of {graph.name} are not known. Use a -het dataset.")
    edge, node = graph.members.nonzero()
    is_original = ~graph.added[edge, node]
    broadcast = run.model.explain(run.inputs, run.shown).get("broadcast", np.zeros(len(node)))
    return {
        "gate_auc": roc_auc_score(is_original, broadcast),
        "degree_auc": roc_auc_score(is_original, np.bincount(node)[node]),
    }


MEASURES: dict[str, Callable[[TrainedRun], Score]] = {"validation": validation, "test": test, "gates": gates}


def measure(run: TrainedRun, names: Iterable[str]) -> Score:
    score = {"seed": run.seed, "epochs": run.fit.curve[-1].epoch, "seconds": run.fit.seconds}
    for name in names:
        score |= MEASURES[name](run)
    return score
