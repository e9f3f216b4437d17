import numpy as np
import pandas as pd
import pytest

from hypercli import Source, load
from hypercli.additions.structure import structure_columns
from hypercli.errors import InputError
from hypercli.features.encoding import Encoding, fit_encoding
from hypercli.features.noisy import noisy_features
from tests.support import dataset, write

RANDOM = np.random.default_rng(0)


def with_table(labels=None, **columns):
    table = pd.DataFrame(columns, dtype="str")
    table.index += 2
    return dataset([], labels or [0, 1, 1][: len(table)] + [0] * (len(table) - 3), table=table)


def fit(graph):
    return fit_encoding(graph, np.zeros(graph.hypergraph.num_nodes, bool))


def test_each_kind_of_column():
    graph = with_table(
        n=["1", "n/a", "5", "3"], f=["0", "TRUE", "", "1"], c=["Red", "red ", "blue", "BLUE"], k=["a"] * 4
    )
    encoding = fit(graph)
    blocks = encoding.encode(graph)[0]
    np.testing.assert_allclose(blocks.dense[:, 0], np.array([-2, 0, 2, 0]) / np.std([1, 5, 3]), rtol=1e-6)
    assert blocks.sparse.toarray().tolist() == [[0, 0, 0, 1], [1, 1, 0, 1], [0, 0, 1, 0], [0, 1, 1, 0]]
    assert encoding.describe() == ["numbers 'n'", "0/1 'f'", "categories 'c'", "left out (constant) 'k'"]


def test_new_data_is_matched_by_name_and_keeps_the_fitted_scale():
    saved = fit(with_table(n=["1", "3"] * 2, c=["8", "XL"] * 2)).model_dump_json()
    encoding = Encoding.model_validate_json(saved)
    blocks = encoding.encode(with_table(other=["?", "?"], C=["10", "8"], n=["4.5", ""]))[0]
    assert (blocks.dense.tolist(), blocks.sparse.toarray().tolist()) == ([[2.5], [0]], [[0, 0], [1, 0]])
    with pytest.raises(InputError, match="lacks the feature columns 'c'"):
        encoding.encode(with_table(n=["1", "2"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", "0.25"],
        ["1.234,5", "-2", "0,25"],
        ["$1,234.50", "(2)", ".25"],
        ["1 234,5 €", "−2", "2,5e-1"],
    ],
)
def test_numbers_as_people_write_them(cells):
    assert fit(with_table(n=cells)).columns["n"].mean == pytest.approx((1234.5 - 2 + 0.25) / 3)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "-inf", "2"], r"column 'n', row 3: '-inf' is infinite"),
        (["1", "2", "1e999"], r"row 4: '1e999' is infinite"),
        (["500", "1,234", "7"], r"row 3: the ',' in '1,234' may mark"),
        (["500", "1.234", "7"], r"row 3: the '.' in '1.234' may mark"),
        ([*(str(3 * i) for i in range(30)), "1O"], r"row 32: '1O' is not a number"),
    ],
)
def test_bad_numbers_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        fit(with_table(n=cells))


def test_in_a_workbook_only_text_cells_are_ambiguous():
    def fitted(cells):
        pd.DataFrame({"id": [*"abc"], "label": [*"xyx"], "n": cells}).to_excel("n.xlsx", index=False)
        return fit(load(Source(str(write("e.txt", "a b")), "n.xlsx")))

    assert fitted([1.125, 1.875, 300]).columns["n"].mean == 101
    with pytest.raises(InputError, match="may mark decimals or thousands"):
        fitted(["1.125", "1.875", "300"])


def test_ids_and_free_text_stay_narrow():
    rows = range(200)
    graph = with_table(
        code=[f"X{row}" for row in rows],
        row=[str(row) for row in rows],
        shop_id=[str(7 * row) for row in rows],
        text=[f"{['red', 'blue'][row % 2]} thing no{row}" for row in rows],
    )
    encoding = fit(graph)
    assert encoding.left_out == {
        "code": "id-like",
        "row": "a running number",
        "shop_id": "id-like",
    }
    assert encoding.encode(graph)[0].sparse.toarray().tolist() == [[0, 1], [1, 0]] * 100


def test_a_column_filled_with_the_label_is_left_out():
    labels = [0, 1] * 20 + [-1] * 20
    encoding = fit(
        with_table(labels, aisle=["a", "a", "b", "b"] * 10 + ["a"] + [""] * 19, n=RANDOM.random(60))
    )
    assert (list(encoding.columns), encoding.left_out) == (["n"], {"aisle": "filled on labelled rows only"})


@pytest.mark.parametrize(("filler", "filled"), [("", 80), ("pending", 200), ("0", 200)])
def test_so_is_one_that_is_partly_filled_or_has_a_filler(filler, filled):
    cells = ["1", "2"] * (filled // 2) + [filler] * (300 - filled)
    assert list(fit(with_table([0, 1] * 100 + [-1] * 100, aisle=cells, n=RANDOM.random(300))).left_out) == [
        "aisle"
    ]


def test_a_column_that_marks_an_oversampled_class_is_kept():
    """Half the labelled rows are cases, and 2% of the others. Only cases have disputes."""
    labels = [0] * 100 + [1] * 100 + [-1] * 2000

    def left_out(cases_among_the_others):
        cells = ["0"] * 100 + ["1", "3"] * 50 + ["2"] * cases_among_the_others
        return list(fit(with_table(labels, disputes=cells + ["0"] * (2200 - len(cells)))).left_out)

    assert (left_out(40), left_out(0)) == ([], ["disputes"])


@pytest.mark.parametrize("stray", ["1e29", "-1e29"])
@pytest.mark.parametrize("zeros", [0, 5000])
def test_one_stray_cell_in_training_does_not_flatten_its_column(stray, zeros):
    values = np.r_[np.zeros(zeros), np.random.default_rng(0).uniform(1, 2, 20).round(2)]
    graph = with_table(n=[*map(str, values), stray])
    z = fit(graph).encode(graph)[0].dense[:, 0]
    assert np.corrcoef(z[:-1], values)[0, 1] == pytest.approx(1)
    assert z[:-1].std() > 0.5


def test_a_feature_matrix_is_bounded_and_must_keep_its_scale():
    x = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    encoding, is_new = fit(dataset([], [0, 1] * 25, features=x)), np.zeros(50, bool)
    stray = x.copy()
    stray[0, 0] = 1e29
    bounded = encoding.encode(dataset([], [0, 1] * 25, features=stray), is_new)[0].dense
    assert (bounded[0, 0], bounded[1:].tolist()) == (2 * np.abs(x).max(), x[1:].tolist())
    with pytest.raises(InputError, match="not on the scale"):
        encoding.encode(dataset([], [0, 1] * 25, features=1000 * x), is_new)


def test_words_and_fine_categories_that_determine_the_label_are_named(caplog):
    labels = RANDOM.integers(3, size=120)
    fit(
        with_table(
            labels.tolist(),
            path=[f"dept{label} > item {row}" for row, label in enumerate(labels)],
            fine=[f"s{label}x{RANDOM.integers(16)}" for label in labels],
            blurb=[f"word{RANDOM.integers(9)} item {row}" for row in range(120)],
        )
    )
    assert [name for name in ("path", "fine", "blurb") if f"'{name}' determines" in caplog.text] == [
        "path",
        "fine",
    ]


def test_the_decimal_mark_is_part_of_the_transform():
    encoding = fit(with_table(n=["1.000", "2.999,5", "2.000,5"]))
    assert encoding.encode(with_table(n=["2.000"]))[0].dense[0, 0] == 0
    encoding = fit(with_table(n=["0.5", "1.75"]))
    assert encoding.encode(with_table(n=["1.125", "100"]))[0].dense[0, 0] == 0


def test_a_few_nodes_without_a_row_cost_no_column():
    assert list(fit(with_table([0, 1] * 50 + [-1] * 3, n=[*RANDOM.random(100), "", "", ""])).columns) == ["n"]


def test_a_column_that_determines_the_label_is_named(caplog):
    labels = RANDOM.integers(3, size=60)
    fit(
        with_table(
            labels.tolist(),
            twin=np.array(["a", "b", "c"])[labels],
            score=labels + RANDOM.random(60),
            n=RANDOM.random(60),
        )
    )
    assert [name for name in ("twin", "score", "n") if f"column '{name}' determines" in caplog.text] == [
        "twin",
        "score",
    ]


def test_noisy_features_are_the_padded_label_plus_noise():
    graph = dataset([], [0, 1] * 2000)
    x = noisy_features(graph, 0.6, 5, seed=1)
    np.testing.assert_allclose([x[::2].mean(0), x[1::2].mean(0)], np.eye(5)[:2], atol=0.05)
    np.testing.assert_allclose(x[::2].std(0), 0.6, atol=0.03)
    assert not np.array_equal(x, noisy_features(graph, 0.6, 5, seed=2))


def test_structure_features():
    x = structure_columns(dataset([[0, 1], [0]], [0, 1, 0]).hypergraph)
    two, three = np.log([2, 3])
    np.testing.assert_allclose(x[0], [0, three, (three + two) / 2, ((three + two) / 2 + three) / 2])
    assert x[2].tolist() == [1, 0, 0, 0]
