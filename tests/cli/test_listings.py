import pytest

import hypercli
from hypercli.registry import MODELS, SUMMARIES
from tests.support import python, write


def values(result):
    return {setting["name"]: setting["value"] for setting in result.json["settings"]}


def test_every_model_and_setting_is_described_in_a_sentence():
    assert SUMMARIES.keys() == MODELS.keys()
    for model in MODELS:
        for setting in hypercli.list_settings(model):
            assert setting.description[:1].isupper() and setting.description.endswith("."), setting.name


def test_models_are_listed_without_torch(hyper):
    out, err = python("-X", "importtime", "-m", "hypercli", "models").communicate()
    assert "allsettransformer" in out and "torch" not in err
    presets = {model["name"]: model["presets"] for model in hyper("models --json").json["models"]}
    assert (presets["bhygnn"], presets["auto"]) == (["default", "paper", "tuned"], ["default"])


@pytest.mark.parametrize("data", ["synthetic", "shop"])
def test_the_listed_values_are_those_that_train_uses(hyper, shop, data):
    options = f"hgnn --data {shop if data == 'shop' else data} --preset mine.yaml --json"
    write("mine.yaml", "epochs: 2\nlr: 1e-3\nprecision: float32")
    listed = values(hyper(f"settings {options}"))
    assert listed | {"model": "hgnn"} == hyper(f"train {options} --backend torch").json["config"]
    assert listed["label_context"] == (data == "shop")


def test_a_presets_value_is_told_from_the_built_in_one(hyper):
    frame = hypercli.list_settings("healhgnn").frame()
    assert frame.loc["hidden", ["group", "value", "built_in"]].tolist() == ["model", 64, 128]
    assert frame.loc["hidden", "source"].endswith("any.yaml")
    assert frame.loc[["clip_norm", "match_unlabelled"], "source"].tolist() == ["built in", "protocol"]
    assert "64 (128)" in hyper("settings healhgnn").out
    assert "for your own data" in hyper("settings healhgnn --preset tuned", status=2).err


def test_an_argument_without_a_default_is_listed_as_required(hyper, monkeypatch):
    monkeypatch.syspath_prepend(".")
    write(
        "listed_model.py",
        "import torch\nclass Mine(torch.nn.Module):\n"
        "    def __init__(self, in_channels, out_channels, depth: int, width=8): ...",
    )
    own = [
        each
        for each in hyper("settings listed_model:Mine --json").json["settings"]
        if each["group"] == "model"
    ]
    assert [(each["name"], each["value"], each["source"]) for each in own] == [
        ("depth", None, "required"),
        ("width", 8, "built in"),
    ]
