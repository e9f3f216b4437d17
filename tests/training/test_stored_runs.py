"""Run folders that earlier releases saved must go on giving the scores that they record."""

import json

import pytest

from tests.support import ROOT

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


@pytest.mark.parametrize(
    ("model", "data"), [("bhygnn", ""), ("healhgnn", "--data orders.csv --nodes products.csv")]
)
def test_format_1(hyper, shop, model, data):
    recorded = json.loads((FORMAT_1 / model / "metrics.json").read_text())
    assert hyper(f"eval --json {data}", FORMAT_1 / model).json["runs"] == recorded["runs"]
    hyper(f"predict --out labels.csv {data}", FORMAT_1 / model)
