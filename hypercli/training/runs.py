"""From a hypergraph and settings to trained models. `train` saves them; studies only measure them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import TypeVar

import numpy as np
import torch

from hypercli.cpu import keeping_freed_memory
from hypercli.data.encoding import Blocks, Encoding, fit_encoding
from hypercli.data.evidence import fit_evidence
from hypercli.data.hypergraph import UNKNOWN, Hypergraph, Integers
from hypercli.data.splits import Part, labels_of, split_nodes
from hypercli.errors import InputError, quoted
from hypercli.training.classifier import Classifier, Inputs, Problem
from hypercli.training.config import Config
from hypercli.training.devices import Runtime
from hypercli.training.loop import Check, Fit, Steps, fit
from hypercli.training.memory import plan_runtime
from hypercli.training.side_by_side import Job, side_by_side

log = logging.getLogger(__name__)
Outcome = TypeVar("Outcome")
TrainingProgress = Callable[[Config, int, Check], None]  # the settings, the seed, its latest validation


@dataclass(frozen=True)
class TrainedRun:
    """`model` holds the best checkpoint. It has seen no test label."""

    graph: Hypergraph
    seed: int
    parts: Integers
    features: Blocks
    inputs: Inputs
    model: Classifier
    fit: Fit

    @property
    def shown(self) -> Integers:
        return labels_of(self.graph, self.parts, Part.TRAIN)

    @cached_property
    def logits(self) -> np.ndarray:
        return self.model.infer(self.inputs, self.shown)[0]

    def outcome(self, part: Part) -> tuple[Integers, Integers]:
        """The true and the predicted labels."""
        return self.graph.labels[self.parts == part], self.logits[self.parts == part].argmax(1)


class Trainer:
    """Checks the data and the memory, and then trains any number of seeds."""

    def __init__(self, graph: Hypergraph, config: Config, runtime: Runtime, memory_share: float = 1.0):
        if config.precision == "auto":
            config = config.model_copy(update={"precision": runtime.default_precision()})
        self.config = config
        self.graph, self.classes, self.encoding = prepare(graph, config)
        self.problem = Problem(self.graph, config, self.encoding, runtime)
        if not self.problem.width and not config.label_input:
            raise InputError(
                f"{graph.name} has no features. Use the default preset, "
                "or --set structure_features=true --set label_input=0.6."
            )
        self.runtime = plan_runtime(self.problem, len(self.classes), memory_share)

    def train(
        self,
        seeds: Iterable[int],
        finish: Callable[[TrainedRun], Outcome],
        progress: TrainingProgress | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Iterator[Outcome]:
        """What `finish` makes of each run, in the order in which the runs end. The first always starts."""
        wanted = takewhile(lambda numbered: not (numbered[0] and should_stop()), enumerate(seeds))
        jobs = (self._run(seed, finish, progress, should_stop) for _, seed in wanted)
        with keeping_freed_memory(self.runtime.keep_memory):
            yield from side_by_side(jobs, self.runtime.runs_at_once, self.runtime.device)

    def _run(
        self,
        seed: int,
        finish: Callable[[TrainedRun], Outcome],
        progress: TrainingProgress | None,
        should_stop: Callable[[], bool],
    ) -> Job[Outcome]:
        graph, config = self.graph, self.config
        parts = split_nodes(graph, config.split, seed)
        features = self.problem.own_features(seed)
        inputs = self.problem.inputs(features)
        torch.manual_seed(seed)
        model = Classifier(config, self.problem.width, len(self.classes)).to(self.runtime.device)
        labels = labels_of(graph, parts, Part.TRAIN), labels_of(graph, parts, Part.VAL)
        on_check = partial(progress, config, seed) if progress else lambda _: None
        result = yield from fit(
            Steps(model, inputs, *labels, config, self.runtime, seed), on_check, should_stop
        )
        model.restore(result.weights)
        return finish(TrainedRun(graph, seed, parts, features, inputs, model, result))


def prepare(graph: Hypergraph, config: Config) -> tuple[Hypergraph, list[str], Encoding]:
    """The graph with the model's classes first, those classes, and the feature transform.

    A user's test labels shape neither: a class found only among them is one that the model never saw.
    """
    if len(graph.classes) < 2:
        found = f"only the class {quoted(graph.classes)}" if graph.classes else "no labels"
        raise InputError(
            f"{graph.name} has {found}, and training needs two classes. "
            "Name the labels with --label-column, in a --nodes table or among HIF attributes."
        )
    parts = split_nodes(graph, config.split, config.seed)
    is_test = (parts == Part.TEST) & (graph.benchmark is None)
    seen = np.unique(graph.labels if graph.benchmark else labels_of(graph, parts, Part.TRAIN, Part.VAL))
    classes = [graph.classes[label] for label in seen if label != UNKNOWN]
    if len(classes) < 2:
        raise InputError(
            f"{graph.name}: all training rows have the class {quoted(classes)}. Change the split column."
        )
    if graph.marks is not None:
        is_test |= graph.marks == Part.TEST
    encoding = fit_encoding(graph, is_test, config.structure_features)
    if getattr(config, "gate_evidence", 0):
        encoding.evidence = fit_evidence(graph.members, encoding.own_features(graph).whole())
    if not graph.benchmark:
        inputs = encoding.describe() or ["none of its own"]
        inputs += ["structure"] * config.structure_features + ["known labels"] * bool(config.label_input)
        log.info(f"Read {graph.describe()}. Features: {'; '.join(inputs)}.")
        if unused := int(((parts == Part.NONE) & (graph.labels != UNKNOWN)).sum()):
            log.info(
                f"{unused:,} labelled rows have an empty split cell and are neither trained on nor scored."
            )
    return graph.with_classes(classes), classes, encoding
