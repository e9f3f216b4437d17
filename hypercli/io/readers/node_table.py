"""The node table: ids, labels, an optional split, and features in the rest."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hypercli.data.arrays import Integers, Mask
from hypercli.data.targets import NodeTargets
from hypercli.errors import InputError, quoted
from hypercli.io.cells import as_text, column_named, count_distinct, lists_as_text, with_vectors_spread
from hypercli.io.numbers import parse_numbers
from hypercli.io.readers.id_column import ROW_NUMBER, id_column_of, own_id_column_of
from hypercli.io.readers.options import ColumnOptions
from hypercli.io.readers.split_columns import read_split, split_columns, times_of
from hypercli.io.readers.tables import without_totals
from hypercli.io.readers.targets import read_targets

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NodeTable:
    ids: pd.Index
    given_ids: pd.Series  # in their own type, under the numbers of their rows
    targets: NodeTargets
    split: Integers | None
    times: np.ndarray | None
    features: pd.DataFrame
    id_column: str
    label_column: str | None
    footer: pd.Index  # the ids of the last rows, which were skipped as totals

    @property
    def file(self) -> str:
        return str(self.features.attrs["file"])

    @cached_property
    def are_numbered(self) -> bool:
        return bool(self.ids[:1000].str.isdigit().all())


def label_column_of(table: pd.DataFrame, options: ColumnOptions) -> str | None:
    # Where the run had another label column, a column 'label' was a feature or ignored.
    return options.find("label", table) if options.names("label") else column_named("label", table.columns)


def read_node_table(table: pd.DataFrame, options: ColumnOptions, skips_totals: bool = True) -> NodeTable:
    """A table that holds no groups."""
    _require_rows(table)
    id_column = options.column("id", table) or id_column_of(table, label_column_of(table, options))
    nodes = node_table(table, id_column, options, skips_totals)
    if nodes.label_column is None and options.remembered is None:
        raise InputError(
            f"{nodes.file} has no column 'label', only {quoted(table.columns, most=20)}. "
            "Name the one to predict with --label-column."
        )
    return nodes


def read_own_node_table(table: pd.DataFrame, options: ColumnOptions, taken: Collection[str]) -> NodeTable:
    """A table whose `taken` columns describe memberships, and are no features."""
    _require_rows(table)
    if options.names("id")[:1] == [ROW_NUMBER]:
        id_column = ROW_NUMBER
    else:
        id_column = (
            options.column("id", table)
            or options.find("member", table)
            or own_id_column_of(table, label_column_of(table, options), [*taken, *options.ignored(table)])
        )
    file = table.attrs["file"]
    if id_column == ROW_NUMBER:
        table = table.assign(**{ROW_NUMBER: np.arange(1, len(table) + 1)})
        if options.remembered:
            log.warning(f"{file} has no ids, so its rows must start with the run's own, in their order.")
    named = "numbered from 1" if id_column == ROW_NUMBER else f"named by column {id_column!r}"
    log.info(f"{file} is its own node table, with the nodes {named}.")
    return node_table(table, id_column, options, taken=taken)


def node_table(
    table: pd.DataFrame,
    id_column: str,
    options: ColumnOptions,
    skips_totals: bool = True,
    taken: Collection[str] = (),
) -> NodeTable:
    file, kinds = table.attrs["file"], options.kinds(table)
    label_column = options.column("label", table) or label_column_of(table, options)
    time_column = options.find("time", table)
    if label_column == id_column:
        raise InputError(f"{file}: {id_column!r} would be both id and label. Name the ids with --id-column.")
    roles = {name for name in (id_column, label_column, time_column) if name}
    given_ids, ids = table[id_column], as_text(table[id_column])
    table = table.drop(columns=list({*options.ignored(table), *taken} - roles)).assign(**{id_column: ids})
    if skips_totals and not options.is_copy:
        table = without_totals(
            table, id_column, lambda rows: _are_nodes(rows, table, id_column, label_column, options.legacy)
        )
    if (nameless := table[id_column] == "").any():
        raise InputError(
            f"{file}, row {nameless.idxmax()}: no id in column {id_column!r}. Fill it in, or remove the row."
        )

    cells = table[label_column] if label_column else pd.Series("", table.index, "str")
    # New data may hold a few labels only, so only data to train on must look like a set of classes.
    place = f"{file}, column {label_column!r}"
    rules = options.label_rules._replace(
        column_kind=kinds.get(label_column or ""),
        decimal=table.attrs.get("decimal") or options.label_rules.decimal,
    )
    targets = read_targets(cells, place, options.remembered is None, rules)
    marks = split_columns(table.columns.drop(list(roles)), masks=not options.is_literal)
    split = read_split(table, marks, file)
    features = table.drop(columns=[*roles, *marks])
    if table.attrs.get("typed"):
        lists = {name: lists_as_text(features[name]) for name in features if kinds.get(name) == "list"}
        features = with_vectors_spread(features.assign(**lists))
    given_ids, first = given_ids.iloc[: len(table)], np.ones(len(table), bool)
    if count_distinct(given_ids) < len(table):
        first = _first_of_each_id(table[id_column], targets.values, split, features, file)
    times = times_of(table, time_column, options) if time_column else None
    if times is not None:  # of a node with several rows, the earliest
        times = pd.Series(times, table.index).groupby(table[id_column], sort=False).min().to_numpy()
    features = features[first]
    features.attrs = table.attrs | {"kinds": {name: kinds[name] for name in features if name in kinds}}
    return NodeTable(
        pd.Index(table[id_column][first]),
        given_ids[first],
        targets.of_rows(first),
        split[first] if split.any() else None,
        times,
        features,
        id_column,
        label_column,
        pd.Index(ids.iloc[len(table) :]),
    )


def _require_rows(table: pd.DataFrame) -> None:
    if table.empty:
        raise InputError(f"{table.attrs['file']} has no rows below its header. Give each node a row.")


def _are_nodes(
    rows: pd.DataFrame, table: pd.DataFrame, id_column: str, label_column: str | None, legacy: bool
) -> bool:
    """Whether last rows that start with a word for totals are nodes after all.

    They are if one has a label, or if the word is written like the ids above it and sums no column.
    """
    if label_column and any(as_text(rows[label_column])):
        return legacy or not _sums_the_labels(as_text(table[label_column]), len(rows))
    word, above = rows[id_column].iloc[0], table.iloc[: -len(rows)]
    style = r"[^A-Z]+" if word.islower() else r"[A-Z]+" if word.isupper() else r"[A-Z][a-z]+"
    if legacy or word.endswith(":") or not above[id_column].str.fullmatch(style).mean() > 0.5:
        return False
    numbers = table.drop(columns=id_column).apply(lambda cells: pd.to_numeric(as_text(cells), "coerce"))
    sums, claimed = numbers.iloc[: len(above)].sum(min_count=2), numbers.iloc[len(above)]
    is_sum = np.isclose(sums.astype(float), claimed.astype(float), rtol=1e-4).any()
    return not is_sum and bool(word.islower() or claimed.notna().any() or len(rows) == 1)


def _sums_the_labels(labels: pd.Series, footer: int) -> bool:
    """A spreadsheet's totals add up numbered classes too, which would make a class of one."""
    numbers = pd.Series(parse_numbers(labels.str.lower(), None, False).numbers)
    above, claimed = numbers.iloc[:-footer], numbers.iloc[-footer]
    is_sum = np.isclose(claimed, above.sum(), rtol=1e-4, atol=0) and claimed > above.max() + 1
    return bool(is_sum and (labels.iloc[-footer:] != "").sum() == 1)


def _first_of_each_id(
    ids: pd.Series, labels: np.ndarray, split: Integers, features: pd.DataFrame, file: str
) -> Mask:
    """Rows that repeat another in full are dropped; rows that contradict one are refused."""
    repeats = ids.duplicated().to_numpy()
    rows = pd.concat(
        [ids, pd.DataFrame(labels, ids.index), pd.Series(split, ids.index), features],
        axis=1,
        ignore_index=True,
    )
    if (conflicts := repeats & ~rows.duplicated()).any():
        row = conflicts.idxmax()
        earlier = (ids == ids[row]).idxmax()
        differing = features.columns[features.loc[[earlier, row]].nunique(dropna=False) > 1]
        ignoring = f"drop {quoted(differing, 4)} with --ignore-column, " if len(differing) else ""
        raise InputError(
            f"{file}, rows {earlier} and {row}: the id {ids[row]!r} has two different rows. "
            f"Keep one, {ignoring}or name another column than {ids.name!r} with --id-column."
        )
    return ~repeats
