"""What a study can measure on a trained run. Each measure gives named numbers."""

import timeit
from collections.abc import Callable, Iterable

import numpy as np

from hypercli.analysis.maps import embedding_map
from hypercli.analysis.spectrum import dirichlet_energy
from hypercli.data.splits import Part
from hypercli.studies.tasks import Score
from hypercli.training.runs import TrainedRun
from hypercli.training.scores import accuracy
from hypercli.training.wholes import TrainedWholes

SMOOTHING = 5  # validations


def validation(run: TrainedRun) -> Score:
    """The best mean over neighbouring validations. The single best would favour settings that jitter."""
    curve = np.array([check.val_accuracy for check in run.fit.curve])
    window = min(SMOOTHING, len(curve))
    return {"validation": float(np.convolve(curve, np.ones(window), "valid").max() / window)}


def test(run: TrainedRun | TrainedWholes) -> Score:
    if isinstance(run, TrainedWholes):
        return {"val_score": run.score(Part.VAL), "test_score": run.score(Part.TEST)}
    return {
        "val_accuracy": accuracy(*run.outcome(Part.VAL)),
        "test_accuracy": accuracy(*run.outcome(Part.TEST)),
    }


def gates(run: TrainedRun) -> Score:
    """On a -het dataset, how well the broadcast gates, and node degree alone, tell its original members."""
    from sklearn.metrics import roc_auc_score

    graph = run.graph
    if graph.added is None or "broadcast" not in (found := run.model.explain(run.inputs, run.shown)):
        return {}
    edge, node = graph.members.nonzero()
    is_original = ~graph.added[edge, node]
    return {
        "gate_auc": roc_auc_score(is_original, found["broadcast"][: len(node)]),
        "degree_auc": roc_auc_score(is_original, np.bincount(node)[node]),
    }


def energy(run: TrainedRun) -> Score:
    """The Dirichlet energy of the nodes after each layer."""
    states = run.model.states(run.inputs, run.shown)
    energies = [dirichlet_energy(run.graph.members, state) for state in states]
    return {"energies": energies, "last_energy": energies[-1]} if energies and None not in energies else {}


def timing(run: TrainedRun) -> Score:
    """Milliseconds for the median epoch, and for classifying all nodes."""
    inference = min(timeit.repeat(lambda: run.model.infer(run.inputs, run.shown), number=1, repeat=5))
    return {"epoch_ms": 1000 * float(np.median(run.fit.laps)), "inference_ms": 1000 * inference}


def embedding(run: TrainedRun) -> Score:
    """A t-SNE map of test nodes."""
    vectors = run.model.infer(run.inputs, run.shown)[1]
    nodes, points = embedding_map(vectors, np.flatnonzero(run.parts == Part.TEST))
    return {"map": points.round(2).tolist(), "map_labels": run.graph.labels[nodes].tolist()}


MEASURES: dict[str, Callable[[TrainedRun], Score]] = {
    function.__name__: function for function in (validation, test, gates, energy, timing, embedding)
}


# The numbers that a table can show beside the accuracy, with their headings.
NUMBERS = {
    "validation": {"validation": "validation"},
    "test": {"test_score": "test score"},
    "gates": {"gate_auc": "gate AUC", "degree_auc": "degree AUC"},
    "energy": {"last_energy": "last layer's energy"},
    "timing": {"epoch_ms": "epoch ms", "inference_ms": "inference ms"},
}
FOR_WHOLES = {"validation", "test"}


def measure(run: TrainedRun, names: Iterable[str]) -> Score:
    score = {"seed": run.seed, "epochs": run.fit.curve[-1].epoch, "seconds": run.fit.seconds}
    for name in names:
        score |= MEASURES[name](run)
    return score
