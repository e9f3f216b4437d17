"""What there is to predict. Each kind names the task that trains on it."""

from __future__ import annotations

import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hypercli.data.arrays import UNKNOWN, Integers, Mask, Names, names

WHOLE_NUMBER_AS_FLOAT = r"^(-?\d+)\.0$"  # as pandas writes a column of whole numbers that has a gap
LABEL_SEPARATOR = "|"


class Targets(ABC):
    task: ClassVar[str]
    values: np.ndarray  # a row per node or hypergraph

    @abstractmethod
    def only(self, shown: Mask) -> Self:
        """With all other rows hidden."""

    @abstractmethod
    def digest(self) -> bytes:
        """What a dataset's fingerprint takes in, beyond the classes of its nodes."""


class NodeTargets(Targets):
    """Something to predict of each node."""

    kind: ClassVar[str]  # as --target names it
    unknown: ClassVar[float] = np.nan  # what fills the row of a node without a target

    @property
    def is_known(self) -> Mask:
        """[N]: whether each node has a target."""
        return ~np.isnan(self.values).any(axis=tuple(range(1, self.values.ndim)))

    def only(self, shown: Mask) -> Self:
        values = self.values.copy()
        values[~shown] = self.unknown
        return self._with(values=values)

    def of_rows(self, rows: Mask | Integers) -> Self:
        return self._with(values=self.values[rows])

    def padded(self, count: int) -> Self:
        """With so many unlabelled nodes at the end."""
        rows = np.full((count, *self.values.shape[1:]), self.unknown, self.values.dtype)
        return self._with(values=np.concatenate([self.values, rows]))

    def with_classes(self, classes: Sequence[str]) -> Self:
        """The same targets, with their classes numbered as in `classes`. Those it lacks follow at the end."""
        return self

    @abstractmethod
    def as_written(self) -> Names:
        """Each known target as text, and '' for the others."""

    @abstractmethod
    def describe(self) -> str:
        """How many nodes have a target, and of which kind it is."""

    def _with(self: Any, **changes: Any) -> Any:
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class NodeClasses(NodeTargets):
    """One class per node."""

    task = "node classes"
    kind = "class"
    unknown = UNKNOWN
    values: Integers  # [N]: an index into `classes`, or UNKNOWN
    classes: tuple[str, ...]
    given_classes: Mapping[str, Any] = field(default_factory=dict)  # those that the user gave as no text
    written: Names | None = None  # [N]: each label in its own spelling, where a class has several

    @property
    def is_known(self) -> Mask:
        return self.values != UNKNOWN

    def only(self, shown: Mask) -> Self:
        return replace(self, values=np.where(shown, self.values, UNKNOWN), written=None)

    def of_rows(self, rows: Mask | Integers) -> Self:
        return replace(super().of_rows(rows), written=None if self.written is None else self.written[rows])

    def padded(self, count: int) -> Self:
        written = None if self.written is None else np.pad(self.written, (0, count), constant_values="")
        return replace(super().padded(count), written=written)

    def digest(self) -> bytes:
        return b""

    def label_names(self) -> Names:
        """Each node's class, or '' where it is unknown."""
        return names([*self.classes, ""])[self.values]

    def as_written(self) -> Names:
        """Each known label as the user wrote it."""
        return self.label_names() if self.written is None else self.written

    def describe(self) -> str:
        return f"{self.is_known.sum():,} labelled with {len(self.classes):,} classes"

    def with_classes(self, classes: Sequence[str]) -> Self:
        merged, renumbered = _merged(classes, self.classes)
        values = np.array([*renumbered, UNKNOWN])[self.values]
        is_respelt = tuple(merged[index] for index in renumbered) != self.classes
        written = self.as_written() if is_respelt else self.written
        return replace(self, values=values, classes=merged, written=written)


@dataclass(frozen=True, eq=False)
class NodeNumbers(NodeTargets):
    """A number per node."""

    task = "node numbers"
    kind = "number"
    values: NDArray[np.float64]  # [N]: NaN where unknown
    decimal: Literal[".", ","] | None = None  # the mark that they were written with, if their text showed it

    def digest(self) -> bytes:
        return b"numbers" + np.where(self.is_known, self.values, np.inf).astype("<f8").tobytes()

    def as_written(self) -> Names:
        """In the fewest digits that give the number back, with a decimal point and no unit."""
        written = np.full(len(self.values), "", object)
        known = self.is_known
        written[known] = [repr(number).removesuffix(".0") for number in self.values[known].tolist()]
        return written

    def describe(self) -> str:
        known = self.values[self.is_known]
        span = f" between {known.min():.10g} and {known.max():.10g}" if len(known) else ""
        return f"{len(known):,} labelled with a number{span}"


@dataclass(frozen=True, eq=False)
class NodeLabels(NodeTargets):
    """Any number of labels per node."""

    task = "node labels"
    kind = "labels"
    values: NDArray[np.float32]  # [N, labels]: 0 or 1, with a row of NaN for an unlabelled node
    classes: tuple[str, ...]  # the names of the labels

    @property
    def is_known(self) -> Mask:
        return ~np.isnan(self.values[:, 0]) if self.classes else np.zeros(len(self.values), bool)

    def digest(self) -> bytes:
        flags = np.nan_to_num(self.values, nan=UNKNOWN).astype("i1")
        return json.dumps(["labels", self.classes]).encode() + flags.tobytes()

    def as_written(self) -> Names:
        return joined_labels(self.values == 1, self.classes)

    def describe(self) -> str:
        known = self.values[self.is_known]
        each = f"an average of {known.sum(1).mean():.1f}" if len(known) else "any"
        return f"{len(known):,} labelled with {each} of {len(self.classes):,} labels"

    def with_classes(self, classes: Sequence[str]) -> Self:
        merged, renumbered = _merged(classes, self.classes)
        values = np.zeros((len(self.values), len(merged)), np.float32)
        nodes, labels = np.nonzero(self.values == 1)
        values[nodes, np.array(renumbered, int)[labels]] = 1
        values[~self.is_known] = np.nan
        return replace(self, values=values, classes=merged)


@dataclass(frozen=True, eq=False)
class HypergraphTargets(Targets):
    """The hypergraph is many small ones, such as molecules, and each has flags or numbers to predict."""

    task = "hypergraphs"
    node_offsets: Integers  # [G + 1]: hypergraph g has the nodes node_offsets[g]:node_offsets[g + 1]
    values: NDArray[np.float32]  # [G, targets]
    split: Integers  # [G]: the `Part` of each
    are_flags: bool

    def only(self, shown: Mask) -> Self:
        return replace(self, values=np.where(shown[:, None], self.values, np.nan))

    def digest(self) -> bytes:
        return self.values.astype("<f4").tobytes() + self.split.astype("i1").tobytes()


KIND_OF_TASK = {targets.task: targets.kind for targets in (NodeClasses, NodeLabels, NodeNumbers)}


def no_targets(count: int, kind: str | None = None) -> NodeTargets:
    """Of so many nodes without a label."""
    if kind == NodeNumbers.kind:
        return NodeNumbers(np.full(count, np.nan))
    if kind == NodeLabels.kind:
        return NodeLabels(np.zeros((count, 0), np.float32), ())
    return NodeClasses(np.full(count, UNKNOWN), ())


def class_key(label: str) -> str:
    """Labels with one key are one class: they differ in case, blanks, the Unicode form or a final .0."""
    key = " ".join(unicodedata.normalize("NFC", label).casefold().split())
    return re.sub(WHOLE_NUMBER_AS_FLOAT, r"\1", key)


def joined_labels(flags: Mask, classes: Sequence[str]) -> Names:
    """For each row of an N × labels matrix, the names of its labels with | between them."""
    joined = np.full(len(flags), "", object)
    for name, has_it in zip(classes, flags.T, strict=True):
        joined[has_it] += np.where(joined[has_it] == "", name, LABEL_SEPARATOR + name).astype(object)
    return joined


def _merged(classes: Sequence[str], own: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """`classes` with those of `own` that it lacks at the end, and the place of each of `own` in that."""
    position = {name: index for index, name in enumerate(classes)}
    by_key = {class_key(name): index for name, index in position.items() if name not in own}
    merged, renumbered = list(classes), []
    for name in own:
        if (index := position.get(name, by_key.get(class_key(name)))) is None:
            index = len(merged)
            merged.append(name)
        renumbered.append(index)
    return tuple(merged), renumbered
