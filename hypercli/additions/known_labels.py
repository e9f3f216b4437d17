"""Known labels as input to any model."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor

from hypercli.additions.base import Addition
from hypercli.data.arrays import UNKNOWN
from hypercli.data.hypergraph import SELF_LOOPS
from hypercli.data.targets import NodeClasses
from hypercli.engine.assembly import Hook
from hypercli.engine.loaders import Batch
from hypercli.engine.optimiser import Optimiser
from hypercli.features.view import View
from hypercli.nn.base import only
from hypercli.nn.statistics import ColumnStatistics, freeze
from hypercli.ops import Incidence, row_mean, uniform
from hypercli.settings import Settings

HOPS = 3
# So that the model also works on a hypergraph in which no label is known.
STEPS_WITHOUT_LABELS = 0.1
SCARCE = 0.25  # of the training labels; with fewer, the columns fade towards those of no label


class KnownLabels(Addition, Hook):
    """Columns that tell each node its shown label and the shown labels around it.

    A random walk node → hyperedge → node carries the labels up to HOPS hops. Each hop gives the class
    shares less those of the next hop, and whether any label arrived. The difference brings out what is
    local where, as in a dense hypergraph, every neighbourhood looks almost like the whole. A node whose
    label is hidden cannot get it back. Where there are several relations, the first hop is also given
    through each one alone.

    A prediction may show far more or fewer labels than training did, or in other class shares. The
    columns then keep the weight, the mean and at most the spread that they had in training.

    shown: [N], a class or -1; H: N × M; relations: [M]; out: [N, added_width].
    """

    class Config(Settings):
        label_input: float = Field(
            0.0,
            ge=0,
            lt=1,
            description="The share of the training labels that each step shows the network as input; 0 "
            "turns it off.",
        )

    adds, tasks = "known labels", (NodeClasses.task,)
    uses_hypergraph = reads_labels = True
    density: Tensor  # [classes]: training labels per node, among those with a neighbour; or NaN

    def __init__(self, config: Config, num_classes: int):
        super().__init__(config, num_classes)
        self.share, self.num_classes = config.label_input, num_classes
        self._size_for(())
        self.register_buffer("density", torch.full((num_classes,), torch.nan))

    def adapt(self, view: View) -> None:
        self._size_for(view.hypergraph.relations)

    def _size_for(self, relations: tuple[str, ...]) -> None:
        self.num_relations = sum(name != SELF_LOOPS for name in relations)  # those come last
        walks = HOPS + self.num_relations
        self.added_width = self.num_classes + walks * (self.num_classes + 1)
        self.statistics = ColumnStatistics(walks * self.num_classes)

    def start(self, batch: Batch, optimiser: Optimiser) -> None:
        assert batch.shown is not None
        self.calibrate(batch.shown, batch.H, batch.relations)

    def survey(self, whole: Callable[[], Batch], training: bool) -> dict[str, Tensor]:
        batch = whole()
        shown = batch.shown
        assert shown is not None
        if training:
            share = self.share * (uniform(1, shown.device) >= STEPS_WITHOUT_LABELS)
            shown = shown.masked_fill(uniform(len(shown), shown.device) >= share, UNKNOWN)
        return {"shown": shown, "label_columns": self(shown, batch.H, batch.relations)}

    def inputs(self, batch: Batch) -> Batch:
        found, targets = batch.surveyed or self.survey(lambda: batch, self.training), batch.targets
        if self.training:
            # A node is either shown or scored: otherwise the model would learn to copy its input.
            targets = targets.masked_fill(only(batch.rows, found["shown"]) != UNKNOWN, UNKNOWN)
        x = batch.x._replace(dense=torch.cat([batch.x.dense, found["label_columns"]], dim=1))
        return batch._replace(x=x, shown=found["shown"], targets=targets)

    def calibrate(self, shown: Tensor, H: Incidence, relations: Tensor | None = None) -> None:
        """Fix the scale of the columns, once, from the training labels."""
        self.density.copy_(_density(self._one_hot(shown), H))
        self.eval()(shown, H, relations)
        freeze(self)

    def forward(self, shown: Tensor, H: Incidence, relations: Tensor | None = None) -> Tensor:
        own = self._one_hot(shown)
        density = _density(own, H)
        own = mass = own * (self.density / density).nan_to_num(1).clamp(max=1)
        shares, reached = [], []
        for _ in range(HOPS):
            mass = row_mean(H, row_mean(H.T, mass))
            share, arrived = _shares(mass)
            shares.append(share)
            reached.append(arrived)
        contrasts = [(shares[hop] - shares[hop + 1]) * reached[hop] for hop in range(HOPS - 1)]
        if relations is not None:
            share, arrived = _shares(self._first_hops(own, H, relations))
            contrasts.append(((share - shares[1][:, None]) * arrived).flatten(1))
            reached.insert(0, arrived.flatten(1))
        around = self._standardised(torch.cat([*contrasts, shares[-1]], dim=1), reached[-1])
        trust = (density.sum() / (SCARCE * self.density.sum())).nan_to_num(1).clamp(max=1).sqrt()
        return torch.cat([own, trust * torch.cat([around, *reached], dim=1)], dim=1)

    def _first_hops(self, own: Tensor, H: Incidence, relations: Tensor) -> Tensor:
        """The labels that arrive through each relation: [N, relations, classes]."""
        is_in = relations[:, None] == torch.arange(self.num_relations, device=relations.device)
        sent = row_mean(H.T, own)[:, None] * is_in[:, :, None]
        return row_mean(H, sent.flatten(1)).unflatten(1, sent.shape[1:])

    def _one_hot(self, shown: Tensor) -> Tensor:
        return (shown[:, None] == torch.arange(self.num_classes, device=shown.device)).float()

    def _standardised(self, columns: Tensor, reached: Tensor) -> Tensor:
        """On the training labels this is each column less its mean, over its deviation.

        In huge groups that deviation is tiny, and any other set of labels would move all nodes by many
        times it. So the reached nodes keep the mean that they had in training. A wider spread than in
        training is the noise of fewer labels, and is shrunk as a Wiener filter would.
        """
        if not self.statistics.frozen:
            self.statistics(columns)
        mean, deviation, count = self.statistics.mean, self.statistics.deviation, reached.sum().clamp(min=1)
        reach = mean[-self.num_classes :].sum().clamp(min=1e-30)  # the share of nodes reached in training
        varying = (columns - columns.sum(0) / count) * reached / deviation
        excess = (reach * varying.square().sum(0) / count).clamp(min=1)
        return varying / excess + (mean / reach - mean) / deviation * reached


def _shares(mass: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's share of the mass, and whether there is any."""
    total = mass.sum(-1, keepdim=True)
    return mass / total.clamp(min=1e-30), (total > 0).float()


def _has_neighbour(H: Incidence) -> Tensor:
    return row_mean(H, (H.T.degree[:, None] > 1).float()) > 0


def _density(one_hot: Tensor, H: Incidence) -> Tensor:
    is_member = H.pattern.derived(_has_neighbour)
    return (one_hot * is_member).sum(0) / is_member.sum().clamp(min=1)
