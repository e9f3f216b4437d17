"""A model together with its inputs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from hypercli.data.encoding import Blocks, Encoding
from hypercli.data.features import noisy_features
from hypercli.data.hypergraph import Hypergraph, Integers
from hypercli.models import MODELS, Features, Output
from hypercli.models.known_labels import KnownLabels
from hypercli.models.statistics import freeze
from hypercli.ops import Incidence, using
from hypercli.training.config import Config
from hypercli.training.devices import Runtime


class Inputs(NamedTuple):
    x: Features
    H: Incidence
    backend: str  # for a single pass

    def labels(self, labels: Integers) -> Tensor:
        return torch.as_tensor(labels, dtype=torch.int64, device=self.x.dense.device)


class Problem:
    """A hypergraph, encoded and on the device. Only noisy features differ from seed to seed."""

    def __init__(self, graph: Hypergraph, config: Config, encoding: Encoding, runtime: Runtime):
        self.graph, self.config, self.runtime = graph, config, runtime
        self._own = encoding.own_features(graph)
        self._structure = encoding.structure_features(graph)
        self.own_width = self._own.width + (config.feature_dim or 0)
        self.width = self.own_width + self._structure.shape[1]
        self.sparse = self._own.sparse
        self.model, sizes = MODELS[config.model], config.model_dump()
        rows = graph.num_nodes + graph.num_edges + graph.num_incidences / 4
        self.work = rows * sizes["hidden"] * sizes["layers"]  # a rough measure of one step

    @cached_property
    def _H(self) -> Incidence:
        return self._incidence(self.graph.members).T

    @cached_property
    def _pattern(self) -> Incidence | None:
        return self._incidence(self.sparse) if self.sparse.shape[1] else None

    def own_features(self, seed: int) -> Blocks:
        config = self.config
        if config.noise is None or config.feature_dim is None:
            return self._own
        return self._own.beside(noisy_features(self.graph, config.noise, config.feature_dim, seed))

    def inputs(self, own: Blocks) -> Inputs:
        dense, values = (
            torch.as_tensor(array, device=self.runtime.device)
            for array in (own.beside(self._structure).dense, own.sparse.data[:, None])
        )
        return Inputs(Features(dense, self._pattern, values), self._H, self.runtime.single_pass_backend)

    def _incidence(self, matrix: csr_array) -> Incidence:
        entries = matrix.tocoo()
        rows, cols = (torch.as_tensor(index, device=self.runtime.device) for index in entries.coords)
        return Incidence(rows, cols, entries.shape)


class Classifier(nn.Module):
    """The configured model, fed the shown labels too where `label_input` asks for that."""

    def __init__(self, config: Config, num_features: int, num_classes: int):
        super().__init__()
        self.known_labels = KnownLabels(num_classes) if config.label_input else None
        width = num_features + (self.known_labels.width if self.known_labels else 0)
        self.network = MODELS[config.model](width, num_classes, config)

    def forward(self, inputs: Inputs, shown: Tensor, nodes: Tensor | None = None) -> Output:
        """shown: [N], a class or -1."""
        return self.network(self.features(inputs, shown), inputs.H, nodes)

    def features(self, inputs: Inputs, shown: Tensor) -> Features:
        if not self.known_labels:
            return inputs.x
        return inputs.x._replace(dense=torch.cat([inputs.x.dense, self.known_labels(shown, inputs.H)], dim=1))

    def restore(self, weights: dict[str, Tensor]) -> None:
        self.float().load_state_dict(weights)
        freeze(self)

    @torch.no_grad()
    def infer(self, inputs: Inputs, shown: Integers) -> tuple[np.ndarray, np.ndarray]:
        """Logits and embeddings. Always in float32, so that a score does not depend on the precision."""
        with using(inputs.backend):
            output = self.eval()(inputs, inputs.labels(shown))
        return output.logits.cpu().numpy(), output.embeddings.cpu().numpy()
