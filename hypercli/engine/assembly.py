"""A network between its hooks, and under its task's head."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar

from torch import Tensor, nn

from hypercli.engine.loaders import Batch
from hypercli.engine.optimiser import Optimiser
from hypercli.features.view import View
from hypercli.nn.base import Model, Output, only
from hypercli.nn.relations import RelationEncoder


class Hook(nn.Module):
    """Acts in every step. Its buffers are saved with the weights. No method may wait for the device,
    except `start`."""

    added_width = 0  # the columns that `inputs` adds
    needs_all_nodes: ClassVar[bool] = False  # or `outputs` gets only the rows that are scored
    hops = 0  # how much further `outputs` looks than the network
    works_on_samples: ClassVar[bool] = True
    training_only: ClassVar[bool] = False  # left out of the finished predictor

    def adapt(self, view: View) -> None:
        """Before `added_width` is read: take the sizes that depend on the data."""

    def attach(self, network: Model) -> None:
        """For a hook that acts between the network's layers."""

    def start(self, batch: Batch, optimiser: Optimiser) -> None:
        """Before training, with a batch of training data."""

    def survey(self, whole: Callable[[], Batch], training: bool) -> dict[str, Tensor]:
        """For sampled training: values per node that need the whole hypergraph, found once per pass."""
        return {}

    def inputs(self, batch: Batch) -> Batch:
        return batch

    def outputs(self, output: Output, batch: Batch) -> Output:
        return output

    def stepped(self) -> None:
        """After each step of the optimiser."""

    def validating(self) -> AbstractContextManager[None]:
        """Holds while the weights are validated, and while the best ones are copied."""
        return nullcontext()

    def state(self) -> dict[str, Tensor]:
        """The tensors, other than buffers, that resuming needs."""
        return {}


class Assembly(nn.Module):
    def __init__(self, network: Model, head: nn.Module, hooks: Mapping[str, Hook], num_relations: int = 0):
        super().__init__()
        self.network, self.head, self.hooks = network, head, list(hooks.values())
        self.relations = RelationEncoder(num_relations, network.edge_width) if num_relations else None
        for name, hook in hooks.items():
            self.add_module(name, hook)
            hook.attach(network)

    def survey(self, whole: Callable[[], Batch], training: bool) -> dict[str, Tensor]:
        return {name: each for hook in self.hooks for name, each in hook.survey(whole, training).items()}

    def inputs(self, batch: Batch) -> Batch:
        for hook in self.hooks:
            batch = hook.inputs(batch)
        return batch

    def related(self, batch: Batch) -> Batch:
        """With what is learned of the relations. Unlike `inputs`, this changes as the model trains."""
        if self.relations is None or batch.relations is None:
            return batch
        H, embedding = self.relations(batch.H, batch.relations)
        extras = {} if embedding is None else {"edge_embedding": embedding}
        if not self.network.is_native:
            extras["hyperedge_type"] = batch.relations
        return batch._replace(H=H, extras={**batch.extras, **extras})

    def forward(self, batch: Batch, output: Output | None = None) -> Output:
        """For a batch that has passed `inputs`. The logits are in float32. `output` is the network's own,
        where that is known."""
        batch = self.related(batch)
        on_all_nodes = any(hook.needs_all_nodes for hook in self.hooks)
        if output is None:
            output = self.network(batch.x, batch.H, None if on_all_nodes else batch.rows, **batch.extras)
        for hook in self.hooks:
            output = hook.outputs(output, batch)
        logits = only(batch.rows if on_all_nodes else None, output.logits)
        return output._replace(logits=self.head(logits, batch).float())
