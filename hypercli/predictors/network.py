"""Any network as a predictor, with the additions that its settings turn on."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from operator import is_not
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from hypercli.additions import ADDITIONS
from hypercli.additions.base import Transform
from hypercli.additions.label_context import LabelContext
from hypercli.cpu import keeping_freed_memory
from hypercli.data.size import is_large
from hypercli.engine.assembly import Assembly, Hook
from hypercli.engine.devices import LONG_JOB_EPOCHS, Runtime
from hypercli.engine.footprint import Workload
from hypercli.engine.loaders import Batch, Loader, in_pieces
from hypercli.engine.loop import Monitor, Training
from hypercli.engine.memory import fits_one_pass, plan_runtime
from hypercli.engine.objective import Objective
from hypercli.engine.settings import DEFAULT_FANOUT, Sampling, TrainingSettings
from hypercli.engine.side_by_side import side_by_side
from hypercli.engine.steps import Steps
from hypercli.errors import InputError, OutOfMemory, quoted
from hypercli.features.view import View
from hypercli.nn.base import Model, Output
from hypercli.nn.statistics import freeze
from hypercli.ops import default_backend, seeded_torch, using, whole
from hypercli.ops.pieces import on_disk
from hypercli.predictors.base import Explanation, Inspection, Size
from hypercli.predictors.transforming import TransformingPredictor, require_inputs, settings_with_additions

UNASKED_BATCH_SIZE = 512
MOST_REPLAYED_WORK = 2e7  # in a larger step, Python's share is too small to matter
log = logging.getLogger(__name__)


class NetworkPredictor(TransformingPredictor):
    network: ClassVar[type[Model]]

    @staticmethod
    @cache
    def of(network: type[Model]) -> type["NetworkPredictor"]:
        """Its settings are those of training, of the additions and of the network, in one flat mapping."""
        ours = settings_with_additions("Ours", TrainingSettings, network=network).model_fields
        if taken := [key for key in ours if key in network.Config.model_fields]:
            raise InputError(
                f"{network.__name__} has the argument {taken[0]}, which is a setting of hyper. Rename it."
            )
        config = settings_with_additions(network.__name__, network.Config, TrainingSettings, network=network)
        return type(network.__name__, (NetworkPredictor,), {"network": network, "Config": config})

    def __init__(self, config: Any, objective: Objective, runtime: Runtime, seed: int):
        super().__init__(config, objective, runtime, seed)
        self.uses_hypergraph |= self.network.uses_hypergraph
        self.backend = runtime.single_pass_backend
        self._kept_logits: tuple[tuple[object, ...], Tensor] | None = None  # after what they came from

    @classmethod
    def shared_settings(cls) -> set[str]:
        return super().shared_settings() - set(
            () if cls.network.is_native else cls.network.Config.model_fields
        )

    @classmethod
    def settings_for_users_data(cls) -> set[str]:
        """So that it meets a benchmark as the papers' networks do."""
        return {key for kind in ADDITIONS.values() for key in kind.Config.model_fields} - {"self_loops"}

    @classmethod
    def settled(cls, config: Any, runtime: Runtime) -> Any:
        asked = config.fanout not in ("auto", "full-batch") or runtime.ranks.size > 1
        if asked and (keys := _against_sampling(config)):
            raise InputError(
                f"{quoted(keys)} needs all nodes in every step, but a fanout or several ranks train on "
                "samples. Leave one of them out."
            )
        if config.precision != "auto":
            return config
        # A user's own model may rely on operators that bfloat16 lacks or spoils.
        return config.model_copy(
            update={"precision": runtime.default_precision() if cls.network.is_native else "float32"}
        )

    def fit(self, view: View, monitor: Monitor) -> None:
        list(self.fit_all([(self, view)], monitor))

    @classmethod
    def fit_all(cls, jobs: Iterable[tuple[Self, View]], monitor: Monitor) -> Iterator[Self]:
        jobs, saved = iter(jobs), None
        first, view = next(jobs)
        ready = [first.transformed(view.for_training(), fit=True)]
        if monitor.checkpoints and (checkpoint := monitor.checkpoints.load(first.seed)):
            saved = checkpoint[1].get("sampled", False)
        runtime = first.plan(ready[0], saved)
        if runtime.sampling and first.config.fanout == "auto":
            log.info(_why_sampled(view, runtime.sampling, runtime.ranks.size))

        def start(predictor: Self, view: View) -> Training:
            """Only the training holds the transformed view, so that its memory is free for the scoring."""
            view = ready.pop() if ready else predictor.transformed(view.for_training(), fit=True)
            return Training(predictor.steps(view, runtime), monitor)

        starts = ((job[0], partial(start, *job)) for job in chain([(first, view)], jobs))
        with closing(side_by_side(starts, runtime.runs_at_once, runtime.device)) as trainings:
            while True:
                with keeping_freed_memory(runtime.keep_memory):
                    if not (ended := next(trainings, None)):
                        return
                    predictor, training = ended
                    predictor.history, predictor.backend = training.history, runtime.backend
                    predictor.arrays |= {name: _array(each) for name, each in training.best_weights.items()}
                    training.discard()
                yield predictor

    def transformed(self, view: View, fit: bool = False) -> View:
        return super().transformed(replace(view, wanted=None) if self._needs_all_nodes else view, fit)

    @property
    def _needs_all_nodes(self) -> bool:
        return any(issubclass(kind, Hook) and kind.needs_all_nodes for kind in self.additions.values())

    def workload(self, view: View) -> Workload:
        return Workload(view, self.config, self.objective, partial(self.assemble, view=view))

    def plan(self, view: View, sampled: bool | None = None) -> Runtime:
        """How to train on this transformed view. Refuses what cannot fit. `sampled` is how it has begun."""
        if not self.objective.has_static_batch:
            return self._planned(view, None)
        if sampled is False and self.runtime.ranks.size > 1:
            raise InputError(
                "This run began on all nodes at once. Resume it in one process, without torchrun."
            )
        if sampled is False or _against_sampling(self.config):
            return self._planned(view, None)
        if (
            sampled
            or self.config.fanout != "auto"
            or self.runtime.ranks.size > 1
            or is_large(view.hypergraph)
        ):
            return self._planned(view, self.sampling(view))
        try:
            return self._planned(view, None)
        except OutOfMemory:
            with suppress(OutOfMemory):
                return self._planned(view, self.sampling(view))
            raise

    def sampling(self, view: View) -> Sampling:
        config, size = self.config, self.config.batch_size
        if config.fanout == "auto" and size == TrainingSettings.model_fields["batch_size"].default:
            size = UNASKED_BATCH_SIZE
        fanout = {"auto": DEFAULT_FANOUT, "all": None}.get(config.fanout, config.fanout)
        hooks = [kind for kind in self.additions.values() if issubclass(kind, Hook)]
        hops = self.network.hops(config) + sum(hook.hops for hook in hooks)
        if hops and view.hypergraph.relations:  # whose learned scales enter the outermost nodes' degrees
            hops += 1
        return Sampling(size, fanout, hops, config.epoch_size, self._needs_all_nodes)

    def _planned(self, view: View, sampling: Sampling | None) -> Runtime:
        graph, sizes = view.hypergraph, self.config.model_dump() if self.network.is_native else {}
        rows = graph.num_nodes + graph.num_edges + graph.num_incidences / 4
        work = rows * sizes.get("hidden", 64) * sizes.get("layers", 1)  # a rough measure of one step
        is_static = self.objective.has_static_batch and self.network.is_native
        cuda_graph = self.runtime.cuda_graph and is_static and not sampling
        runtime = replace(self.runtime, cuda_graph=cuda_graph, sampling=sampling)
        runtime = runtime.for_training(work, self.config.epochs)
        if is_static:
            runtime = plan_runtime(self.workload(view), runtime)
            repeats = not sampling and self.config.epochs >= LONG_JOB_EPOCHS and work <= MOST_REPLAYED_WORK
            return replace(runtime, cpu_replay=repeats and runtime.keep_memory and runtime.backend == "numba")
        return replace(runtime, keep_memory=runtime.device.type == "cpu" and self.network.is_native)

    def assemble(self, config: Any, width: int, view: View, training: bool = True) -> Assembly:
        outputs = self.objective.num_outputs
        hooks = {
            name: kind(config, outputs)
            for name, kind in self.additions.items()
            if issubclass(kind, Hook) and (training or not kind.training_only)
        }
        with seeded_torch(self.seed):
            for hook in hooks.values():
                hook.adapt(view)
            require_inputs(config.model, width := width + sum(hook.added_width for hook in hooks.values()))
            network = self.network(width, outputs, config)
            return Assembly(network, self.objective.head(), hooks, len(view.hypergraph.relations))

    def steps(self, view: View, runtime: Runtime) -> Steps:
        model = self.assemble(self.config, view.features.width, view).to(runtime.device)
        loader: Loader
        if runtime.sampling:
            from hypercli.engine.sampling import SampledLoader

            loader = SampledLoader(view, runtime.sampling, model.survey, self.seed, runtime.device)
        else:
            loader = self.objective.loader(view, self.config, runtime.device)
        return Steps(model, loader, self.objective, self.config, runtime, self.seed)

    @staticmethod
    def seconds(size: Size) -> float:
        if size.many_nodes:  # on samples, and then five passes in pieces
            return 60 + 1e-5 * size.work
        return (
            0.5 + 8e-5 * size.work + 4e-6 * size.nodes * (size.entries + size.dense / 10) + 3e-5 * size.sparse
        )

    def hardware(self) -> dict[str, str]:
        return {
            "device": str(self.runtime.device),
            "backend": self.backend,
            "precision": self.config.precision,
        }

    def predict(self, view: View) -> np.ndarray:
        if not self._can_keep_logits(view):
            with self.prepared(view) as predict:
                return predict()
        inputs = view.features, view.hypergraph, view.whole, view.muted
        with self._restored(view) as (model, batches):
            (batch,) = batches()
            if not self._kept_logits or any(map(is_not, inputs, self._kept_logits[0])):
                related = model.related(batch)
                self._kept_logits = (
                    inputs,
                    on_disk(model.network(related.x, related.H, **related.extras).logits),
                )
            logits = self._kept_logits[1]
            return _array(model(batch, Output(logits, logits)).logits)

    def _can_keep_logits(self, view: View) -> bool:
        """Scoring shows other labels in each pass. As context they reach only the head, so on large data
        the network's own logits are worth keeping."""
        readers = [kind for kind in self.additions.values() if kind.reads_labels]
        is_scoring = view.wanted is not None and is_large(view.hypergraph)
        return is_scoring and readers == [LabelContext] and self._is_one_pass

    @property
    def _is_one_pass(self) -> bool:
        return self.objective.has_static_batch and self.network.is_native

    @contextmanager
    def prepared(self, view: View) -> Iterator[Callable[[], np.ndarray]]:
        with self._restored(view) as (model, batches):
            yield lambda: np.concatenate([_array(model(batch).logits) for batch in batches()])

    def inspect(self, view: View, explain: bool = False) -> Inspection:
        with self._restored(view) as (model, batches):
            (batch,) = batches()
            output, explanation = model(batch), self._explanation(model, batch, view) if explain else None
            # Still within the block, since a large hypergraph's tensors are computed only as they are read.
            states = [_array(state) for state in output.states]
            return Inspection(_array(output.logits), _array(output.embeddings), states, explanation)

    def explain(self, view: View) -> Explanation | None:
        with self._restored(view) as (model, batches):
            (batch,) = batches()
            return self._explanation(model, batch, view)

    def _explanation(self, model: Assembly, batch: Batch, view: View) -> Explanation | None:
        if not (about := self.network.explained):
            return None
        batch = model.related(batch)
        values = model.network.explain(batch.x, batch.H, **batch.extras)
        count = view.hypergraph.num_incidences if about.per_membership else None  # less any self-loops
        return (
            Explanation(about, {name: _array(each)[:count] for name, each in values.items()})
            if values
            else None
        )

    @contextmanager
    def _restored(self, view: View) -> Iterator[tuple[Assembly, Callable[[], Iterator[Batch]]]]:
        """Always in float32, so that a score does not depend on the precision."""
        view, device = self.transformed(view), self.runtime.device
        model = self.assemble(self.config, view.features.width, view, training=False)
        weights = {
            name: torch.tensor(array)
            for name, array in self.arrays.items()
            if not issubclass(self.additions.get(name.partition(".")[0], Hook), Transform)
        }
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(
                f"The run's weights do not fit {self.config.model} with its settings. "
                "Restore the run folder, or the model's code, as it was; or train again."
            ) from error
        freeze(model.to(device).eval())
        graph = view.hypergraph
        if self._is_one_pass and (is_large(graph) or not fits_one_pass(graph, self.config, device)):
            is_chosen = self.runtime.backend != "auto" or device.type != "cpu"
            with (
                torch.no_grad(),
                using(self.runtime.single_pass_backend if is_chosen else default_backend(device, True)),
            ):
                yield model, lambda: iter([model.inputs(in_pieces(view, device))])
            gc.collect()  # an incidence and its transpose refer to one another, and hold large tables
            return
        loader = self.objective.loader(view, self.config, device)
        with torch.no_grad(), using(self.runtime.single_pass_backend):
            yield model, lambda: map(model.inputs, loader.batches(None))


def _against_sampling(config: Any) -> list[str]:
    hooks = (kind for kind in ADDITIONS.values() if issubclass(kind, Hook) and not kind.works_on_samples)
    keys = [key for hook in hooks for key in hook.changed_settings(config)]
    return keys + ["fanout=full-batch"] * (config.fanout == "full-batch")


def _why_sampled(view: View, sampling: Sampling, ranks: int) -> str:
    reason = (
        "The hypergraph is large" if is_large(view.hypergraph) else "The hypergraph does not fit in memory"
    )
    return (
        f"{f'{ranks} ranks share the work' if ranks > 1 else reason}, so training takes batches of "
        f"{sampling.batch_size:,} nodes, with at most {sampling.fanout} hyperedges of a node and members of "
        "a hyperedge. Predictions use all of them."
    )


def _array(tensor: Tensor) -> np.ndarray:
    return whole(tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy()
