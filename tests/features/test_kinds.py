"""Dates, lists, vectors and quantities as features, and the kinds that --column names."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from hypercli import Source, load
from hypercli.errors import InputError
from hypercli.features.encoding import Encoding
from hypercli.io.readers.dates import parse_dates
from tests.features.test_encoding import fit, with_table
from tests.support import write

TIMES = [datetime(2021, 1, 3, 5) + timedelta(days=11 * row, hours=7 * row) for row in range(30)]
GENRES = [["drama", "sci fi"], ["drama"], ["comedy", "drama", "sci fi"], ["comedy"], []]
MULTI_HOT = [[0, 1, 1], [0, 1, 0], [1, 1, 1], [1, 0, 0], [0, 0, 0]]


def declared(kind, cells):
    graph = with_table(c=cells)
    graph.table.attrs["kinds"] = {"c": kind}
    return graph


def encoded(graph):
    return fit(graph).encode(graph)[0]


def encoded_anew(trained, cells):
    saved = Encoding.model_validate_json(fit(trained).model_dump_json())
    return saved.encode(with_table(c=cells), np.ones(len(cells), bool))[0]


def standardised(values):
    return (np.array(values) - np.mean(values)) / np.std(values)


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%B %d, %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_a_date_is_a_time_and_its_cycles(layout):
    cells = [time.strftime(layout) for time in TIMES]
    assert parse_dates(pd.Series(cells), "here").tolist() == TIMES
    turns = 2 * np.pi * np.array([[time.month / 12, time.weekday() / 7, time.hour / 24] for time in TIMES])
    cycles = [wave(turn) for turn in turns.T for wave in (np.sin, np.cos)]
    wanted = np.column_stack([standardised(range(30)), *cycles])
    np.testing.assert_allclose(encoded(with_table(c=cells)).dense, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 1: '01/02/2024' may have the day .* --column 'day=date-dmy'"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 2: '01/15/2024' is not a date in the order"),
        (["2024-01-01", "", "today"], "row 2: 'today' is not a date"),
    ],
)
def test_dates_are_not_guessed(cells, message):
    with pytest.raises(InputError, match=message):
        parse_dates(pd.Series(cells, name="day"), "here")


def test_the_order_of_day_and_month_is_declared_or_kept_from_training():
    cells = ["01/03/2024", "02/02/2024", "03/01/2024"]
    assert "--column" in fit(with_table(c=cells)).left_out["c"]
    with pytest.raises(InputError, match="--column 'c=date-dmy'"):
        fit(declared("date", cells))
    for kind, days in (("date-dmy", [61, 33, 3]), ("date-mdy", [3, 33, 61])):
        z = encoded_anew(declared(kind, cells), cells).dense[:, 0]
        np.testing.assert_allclose(z, standardised(days), rtol=1e-5)
    with pytest.raises(InputError, match="another order than in training"):
        encoded_anew(declared("date-dmy", cells), ["01/25/2024"])


def test_later_dates_are_clipped_and_other_text_is_refused():
    trained = with_table(c=[str(time.date()) for time in TIMES])
    later = encoded_anew(trained, [f"2035-01-{day:02}" for day in range(1, 26)])
    assert set(later.dense[:, 0]) == {encoded(trained).dense[-1, 0]}
    with pytest.raises(InputError, match="has values that training did not see"):
        encoded_anew(trained, ["soon"] * 25)


@pytest.mark.parametrize("spell", [", ".join, "|".join, "; ".join, str, lambda items: str(np.array(items))])
def test_lists_are_multi_hot(spell):
    trained = with_table(c=[spell(items) for items in GENRES])
    assert encoded(trained).sparse.toarray().tolist() == MULTI_HOT
    assert encoded_anew(trained, ["['Sci Fi', 'new', 'sci fi']"]).sparse.toarray().tolist() == [[0, 0, 1]]
    with pytest.raises(InputError, match="has values that training did not see"):
        encoded_anew(trained, [spell(["a", "b"])] * 30)


@pytest.mark.parametrize("name", ["n.parquet", None])
def test_so_are_real_lists(name):
    table = pd.DataFrame(
        {"id": [*"abcde"], "label": [*"xyxyx"], "c": GENRES, "d": [[1, 20], [20]] * 2 + [[]]}
    )
    if name:
        table.to_parquet(name)
    graph = load(Source(str(write("e.txt", "a b c d e")), name or table))
    numbers = [[1, 1], [0, 1], [1, 1], [0, 1], [0, 0]]
    assert encoded(graph).sparse.toarray().tolist() == np.hstack([MULTI_HOT, numbers]).tolist()


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("text", [f"when {row} men meet, they talk of {row} things, sadly" for row in range(20)] + ["we go"]),
        ("text", [f"red film {row}" for row in range(30)] + ["1962", "2,215"]),
        ("category", ["Food, Drink", "Toys", "Home, Garden"] * 10),
        ("category", ["1.2.10", "1.13.10", "2.0.11"] * 10),
        ("category", ["2 adults", "1 adult", "2 kids"] * 10),
        ("list", ["3, 17", "3", "17, 5", "5"] * 10),
        ("number", [f"{row},5" for row in range(0, 60, 2)]),
        ("number", [f"{row} 200,5" for row in range(1, 60, 2)]),
    ],
)
def test_kinds_are_told_apart(kind, cells):
    assert fit(with_table(c=cells)).columns["c"].kind == kind


@pytest.mark.parametrize("layout", ["[{}, {}]", "[ {}  {}]", "{}|{}", "{},{}", "({}, {})"])
def test_a_vector_as_text_is_a_number_per_place(layout):
    vectors = np.array([[0.5, -2], [1e-5, 3], [4, 3.25]])
    cells = [layout.format(*vector) for vector in vectors]
    wanted = np.column_stack([standardised(place) for place in vectors.T])
    np.testing.assert_allclose(encoded(with_table(c=cells)).dense, wanted, rtol=1e-5)
    anew = encoded_anew(with_table(c=cells), [cells[2], ""])
    np.testing.assert_allclose(anew.dense, [wanted[2], [0, 0]], rtol=1e-5)


def test_a_vector_keeps_its_length_and_its_scale():
    cells = [f"[{row}.5, {row % 7}]" for row in range(0, 60, 2)]
    with pytest.raises(InputError, match=r"row 32: .* is not a list of 2 numbers.* --column 'c=list'"):
        fit(with_table(c=[*cells, "[1.5, 2, 3]"]))
    with pytest.raises(InputError, match=r"'c\[0\]' runs from"):
        encoded_anew(with_table(c=cells), [cell.replace(".5", "000") for cell in cells])
    with pytest.raises(InputError, match=r"lacks the feature columns 'c\[1\]'"):
        encoded_anew(with_table(c=cells), ["[1.5]"])


def test_a_quantity_is_a_unit_and_an_amount_among_its_like():
    minutes, seasons = range(80, 120, 2), [1, 2, 3, 5]
    trained = with_table(c=[f"{n} min" for n in minutes] + [f"{n} Season{'s' * (n > 1)}" for n in seasons])
    x = encoded(trained)
    assert x.sparse.toarray().tolist() == [[1, 0]] * 20 + [[0, 1]] * 4
    np.testing.assert_allclose(x.dense[:, 0], np.r_[standardised(minutes), standardised(seasons)], rtol=1e-5)
    with pytest.raises(InputError, match="not its scale in training"):
        encoded_anew(trained, [f"{60 * n} min" for n in minutes])
    with pytest.raises(InputError, match="has values that training did not see"):
        encoded_anew(trained, [f"{n} h" for n in minutes])


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("number", ["001", "002", "006"], [1, 2, 6]),
        ("number", ["1", "pending", "3"], [1, 2, 3]),
        ("number-point", ["500", "1,234", "7"], [500, 1234, 7]),
        ("number-comma", ["500", "1,234", "7"], [500, 1.234, 7]),
        ("vector", ["1 200", "5 200", "3 200"], [1, 5, 3]),
        ("date", ["20240131", "20240201", "20240203"], [0, 1, 3]),
    ],
)
def test_a_declared_kind_settles_how_numbers_are_read(kind, cells, values):
    z = encoded(declared(kind, cells)).dense[:, 0]
    np.testing.assert_allclose(standardised(z), standardised(values), atol=1e-5)


def test_other_declared_kinds():
    assert fit(declared("category", ["3", "5"] * 2)).columns["c"].values == ["3", "5"]
    assert fit(declared("list", ["3,5", "5,3", "7"])).columns["c"].items == ["3", "5"]
    assert fit(declared("text", ["red car", "red bus", "tram"] * 4)).columns["c"].words == [
        "bus",
        "car",
        "red",
    ]
    for kind in ("number", "date", "vector", "colour"):
        with pytest.raises(InputError, match="--column"):
            fit(declared(kind, ["red", "blue", "red"]))


def test_the_leak_filter_covers_lists_and_dates(caplog):
    labels = [0] * 15 + [1] * 15
    days = [str(time.date()) for time in TIMES]
    tags = [f"class{label}|tag{row % 3}" for row, label in enumerate(labels)]
    fit(with_table(labels, day=days, tags=tags, other=days[::2] + days[1::2]))
    assert [name for name in ("day", "tags", "other") if f"'{name}' determines" in caplog.text] == [
        "day",
        "tags",
    ]
    encoding = fit(with_table(labels + [-1] * 30, day=days + [""] * 30, n=["1", "5"] * 30))
    assert encoding.left_out == {"day": "filled on labelled rows only"}


def test_a_run_keeps_the_words_for_a_missing_value_that_it_was_trained_with():
    graph = with_table(c=["\\N", "red", "<NA>"] * 2)
    assert fit(graph).columns["c"].values == ["red"]
    stored = Encoding.model_validate({"columns": {"c": {"kind": "category", "values": ["\\n", "red"]}}})
    assert stored.encode(graph)[0].sparse.toarray().tolist() == [[1, 0], [0, 1], [0, 0]] * 2


def test_real_lists_of_one_length_are_no_vector_if_declared_lists():
    table = pd.DataFrame({"id": [*"abc"], "label": [*"xyx"], "c": [[3, 5], [5, 7], [7, 3]]})
    graph = load(Source(str(write("e.txt", "a b c")), table, column_kinds={"c": "list"}))
    assert encoded(graph).sparse.toarray().tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
