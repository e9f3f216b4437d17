"""What a saved run does on its own data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hypercli.analysis.homophily import Homophily, homophily
from hypercli.analysis.spectrum import dirichlet_energy
from hypercli.data.hypergraph import UNKNOWN, Hypergraph, Integers
from hypercli.data.splits import Part
from hypercli.training.inference import Inference

MAX_SEEDS = 10
RANGES = ("0-0.2", "0.2-0.4", "0.4-0.6", "0.6-0.8", "0.8-1", "none")


@dataclass(frozen=True)
class Findings:
    """`scored`, `truth` and `predicted` pool the seeds' test nodes. The rest is of the first seed."""

    graph: Hypergraph
    homophily: Homophily
    scored: Integers
    predicted: Integers
    test_nodes: Integers
    embeddings: np.ndarray
    explanation: dict[str, np.ndarray]
    energies: list[float | None]

    @property
    def truth(self) -> Integers:
        return self.graph.labels[self.scored]

    def homophily_ranges(self) -> pd.Categorical:
        """Per node. A range includes its lower end; a node with no labelled neighbour has none."""
        h = self.homophily.per_node
        return pd.Categorical.from_codes(
            np.where(np.isnan(h), 5, np.digitize(h, [0.2, 0.4, 0.6, 0.8])), RANGES
        )

    def accuracy_by_homophily(self) -> pd.DataFrame:
        correct = pd.Series(100.0 * (self.truth == self.predicted))
        return correct.groupby(self.homophily_ranges()[self.scored], observed=True).agg(
            accuracy="mean", nodes="size"
        )

    def gates_by_side(self) -> pd.DataFrame:
        """Labelled members are of the majority if no class is larger in their hyperedge."""
        edge, node = self.graph.members.nonzero()
        known = np.flatnonzero(self.graph.labels[node] != UNKNOWN)
        counts = self.graph.class_counts()
        leads = (
            counts[edge[known], self.graph.labels[node[known]]]
            == counts.max(axis=1).toarray().ravel()[edge[known]]
        )
        gates = pd.DataFrame({name: self.explanation[name][known] for name in ("broadcast", "receive")})
        return gates.groupby(np.where(leads, "majority", "minority")).mean()


def examine(inference: Inference) -> Findings:
    graph, scored, predicted, first = inference.graph, [], [], None
    for score in inference.report.runs[:MAX_SEEDS]:
        parts = inference.run.parts(score.seed)
        model, inputs = inference.restored(score.seed)
        shown = inference.showing(parts == Part.TRAIN)
        logits, embeddings = model.infer(inputs, shown)
        scored.append(np.flatnonzero(parts == Part.TEST))
        predicted.append(logits[scored[-1]].argmax(1))
        first = first or (
            embeddings,
            model.explain(inputs, shown),
            [dirichlet_energy(graph.members, state) for state in model.states(inputs, shown)],
        )
    assert first is not None
    return Findings(
        graph, homophily(graph), np.concatenate(scored), np.concatenate(predicted), scored[0], *first
    )
