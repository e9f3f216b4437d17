"""A column of labels as classes, numbers or several labels to a node."""

import logging
import re
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hypercli.data.arrays import UNKNOWN, Integers, Mask
from hypercli.data.targets import NodeLabels, NodeNumbers, NodeTargets
from hypercli.errors import InputError, quoted
from hypercli.io.cells import as_text, lists_as_text
from hypercli.io.numbers import LARGEST, MARK_OF_KIND, Parsed, parse_numbers
from hypercli.io.readers.labels import MAX_CLASSES, NO_NUMBER, LabelRules, read_classes
from hypercli.io.readers.lists import holds_real_lists, is_bracketed, split_lists
from hypercli.io.readers.target_kind import readings_of, without_common_unit

MAX_FLAGS = 2**29  # nodes times labels, which take 2 GiB
SAMPLE_CELLS = 100_000  # distinct ones, from which to tell the kind
_MEANINGS = {
    "class": "a class for each value",
    "labels": "several labels to a node",
    "number": "a number to predict",
}
log = logging.getLogger(__name__)


def read_targets(cells: pd.Series, place: str, check: bool, rules: LabelRules) -> NodeTargets:
    """`check` says that the targets are to be trained on, and so must be more than a few stray ones."""
    if rules.kind != "class":
        column = _Column(cells, place, rules)
        kind = rules.kind or column.kind()
        if kind == "number":
            return NodeNumbers(column.checked_numbers()[column.codes], column.parsed.decimal)
        if kind == "labels":
            return column.labels()
    return read_classes(cells, place, check, rules)


class _Column:
    """A column as its distinct values, so that each is parsed once."""

    def __init__(self, cells: pd.Series, place: str, rules: LabelRules):
        self.place, self.rules, self.rows, self.name = place, rules, cells.index, cells.name
        self.is_numeric = pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)
        if not self.is_numeric:
            cells = lists_as_text(cells) if holds_real_lists(cells) else as_text(cells)
        self.codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        self.distinct = pd.Series(distinct)
        self.counts = np.bincount(self.codes, minlength=len(distinct))

    @cached_property
    def text(self) -> pd.Series:
        return as_text(self.distinct)

    @cached_property
    def is_declared_unknown(self) -> Mask:
        words = pd.Series(self.rules.unknown, dtype="str").str.lower().str.strip()
        is_word = not self.is_numeric and self.text.str.lower().isin(["", *words]).to_numpy()
        return np.zeros(len(self.distinct), bool) | is_word

    @cached_property
    def is_placeholder(self) -> Mask:
        """A word for a missing value, which may be a class but is certainly no number."""
        if self.is_numeric:
            return np.isnan(self.distinct.to_numpy(np.float64, na_value=np.nan))
        return self.text.str.lower().isin(NO_NUMBER).to_numpy() & ~self.is_declared_unknown

    @cached_property
    def parsed(self) -> Parsed:
        if self.is_numeric:
            return Parsed(self.distinct.to_numpy(np.float64, na_value=np.nan), ".")
        # Without its blank, the list 3, 17 would pass for a number with a decimal comma.
        words = self.text.str.lower().mask(self.is_declared_unknown | self.text.str.contains(", "), "")
        words = without_common_unit(words.mask(self.is_placeholder, ""))
        declared = MARK_OF_KIND.get(self.rules.column_kind)
        parsed = parse_numbers(words, declared or self.rules.decimal, declared is not None)
        has_comma = words.str.contains(",").to_numpy() & ~np.isnan(parsed.numbers)
        # A feature is standardised, so there it makes no difference whether every cell is like 1,200.
        if parsed.decimal is None and has_comma.any():
            return parsed._replace(ambiguous=int(has_comma.argmax()))
        return parsed

    @cached_property
    def is_known(self) -> Mask:
        codes = pd.to_numeric(pd.Series(self.rules.unknown, dtype=object), errors="coerce").dropna()
        return ~(self.is_declared_unknown | self.is_placeholder | np.isin(self.parsed.numbers, codes))

    def kind(self) -> str:
        known = np.flatnonzero(self.is_known)[:SAMPLE_CELLS]
        text = as_text(self.distinct.iloc[known])
        kinds, reason = readings_of(text, self.parsed.numbers[known], self.counts[known])
        if len(kinds) == 1:
            return kinds[0]
        choices = "; ".join(f"for {_MEANINGS[kind]}, {self.rules.naming(kind)}" for kind in kinds)
        raise InputError(f"{self.place} {reason}, which can be read in several ways. F{choices[1:]}.")

    def checked_numbers(self) -> NDArray[np.float64]:
        numbers = np.where(self.is_known, self.parsed.numbers, np.nan)
        if (faulty := self.is_known & np.isnan(numbers)).any():
            raise InputError(
                f"{self._first(faulty)} is not a number. Correct or empty the cell, or name a word that "
                f"means unknown with --unknown-label. If the labels are no numbers, "
                f"{self.rules.naming('class')} or {self.rules.naming('labels')}."
            )
        if (faulty := np.abs(numbers) > LARGEST).any():
            raise InputError(f"{self._first(faulty)} is infinite or too large. Correct or empty the cell.")
        if (first := self.parsed.ambiguous) is not None:
            options = " or ".join(f"--column {f'{self.name}={kind}'!r}" for kind in MARK_OF_KIND)
            raise InputError(
                f"{self._first(np.arange(len(numbers)) == first)} has a mark of decimals or of thousands. "
                f"Name the decimal mark with {options}, or save the column without thousands separators."
            )
        if self.rules.asks and not self.rules.exact:
            self._refuse_a_code_for_unknown(numbers)
        if not self.is_numeric and self.is_placeholder.any():
            log.warning(f"{self.place}: took {quoted(self.text[self.is_placeholder])} as unknown labels.")
        return numbers

    def _refuse_a_code_for_unknown(self, numbers: NDArray[np.float64]) -> None:
        """A single negative number, such as -1 or -999, stands out among many others."""
        negative, others = np.unique(numbers[numbers < 0]), numbers[numbers >= 0]
        if (
            len(negative) == 1
            and len(others) > 2
            and re.fullmatch(r"-(1|9+|100)", code := f"{negative[0]:.10g}")
        ):
            raise InputError(
                f"{self._first(numbers < 0)} may be a number or mean that the label is unknown. "
                f"For unknown, add --unknown-label={code}; for a number, add --exact-labels."
            )

    def labels(self) -> NodeLabels:
        """A cell with no label in it, such as an empty list, is unknown."""
        text = self.text.mask(self.is_declared_unknown, "")
        if is_bracketed(emptied := text.mask(self.is_placeholder, "")):
            text = emptied
        items = split_lists(text)
        cell = items.index.to_numpy()
        label: Integers
        if width := _width_of_flags(items):
            names, label = tuple(map(str, range(width))), np.arange(len(items)) % width
            is_set, is_given = items.str.startswith("1").to_numpy(), np.ones(len(items), bool)
        else:
            found = read_classes(items, self.place, False, self.rules)
            names, label = found.classes, found.values
            is_set = is_given = label != UNKNOWN
        if len(names) > MAX_CLASSES or len(names) * len(self.codes) > MAX_FLAGS:
            most = min(MAX_CLASSES, MAX_FLAGS // len(self.codes))
            raise InputError(
                f"{self.place} holds {len(names):,} different labels, more than the limit of {most:,} for "
                f"{len(self.codes):,} nodes. Keep the commonest, or name another column with --label-column."
            )
        flags = np.full((len(text), len(names)), np.nan, np.float32)
        flags[cell[is_given]] = 0
        flags[cell[is_set], label[is_set]] = 1
        return NodeLabels(flags[self.codes], names)

    def _first(self, of_distinct: Mask) -> str:
        """The place and the text of the first such cell."""
        first = int(of_distinct.argmax())
        cell = as_text(self.distinct.iloc[[first]]).iloc[0]
        return f"{self.place}, row {self.rows[np.argmax(self.codes == first)]}: {cell[:40]!r}"


def _width_of_flags(items: pd.Series) -> int:
    """The length of lists such as [0, 1, 1], which have a place for each label, or 0 for other lists."""
    lengths = items.index.value_counts()
    are_flags = lengths.nunique() == 1 and lengths.iloc[0] > 1 and items.str.fullmatch(r"[01](\.0)?").all()
    return int(lengths.iloc[0]) if are_flags else 0
