"""Write settings.md from the settings' own definitions: `python docs/settings.py`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hypercli.registry import MODELS, list_models
from hypercli.runs.catalogue import Setting, list_settings
from hypercli.settings import spelt

PAGE = Path(__file__).with_suffix(".md")
OPENING = """\
<!-- Written by `python docs/settings.py`. Change the code and run that again. -->
# Settings

This page lists every model and every setting. `hyper models` and `hyper settings MODEL` print the same.
Change a setting with `--set KEY=VALUE`, in a [preset file](presets.md), or in Python with
`settings={"KEY": VALUE}`.

A setting's **built-in default** applies only where no preset names the setting, and `hyper train` always
takes a preset. So this page also gives what the `default` preset sets, which is what you get **on your own
data**. The benchmarks, [large data](large-data.md) and whole hypergraphs have other presets, and
`hyper settings MODEL --data DATA` shows the values for them."""
SHARED = {
    "run": "## Settings of every run\n\nThe [dataset's protocol](datasets.md#protocols) sets `split`, "
    "`noise` and `feature_dim`,\nand turns `match_unlabelled` on for your own data.",
    "training": "## Training a network\n\nEvery model has these but `auto`, `trees`, `linear` and "
    "`propagation`.",
    "additions": "## Additions\n\nThese settings turn on [what we add](models.md#additions) to the papers' "
    "models. `auto`, `trees` and `linear` have those\nthat change the inputs, and only `bhygnn` has "
    "`gate_evidence`.",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def alike(texts: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each distinct text once, after the models that have it."""
    models = defaultdict(list)
    for model, text in texts.items():
        models[text].append(model)
    return ((code(names), text) for text, names in models.items() if text)


def own_table(settings: Sequence[Setting]) -> str:
    return table(
        ["Setting", "Built in", "On your own data", "Meaning"],
        (
            [f"`{each.name}`", spelt(each.built_in), spelt(each.value), each.text()]
            for each in settings
            if each.group == "model"
        ),
    )


def changes(settings: Sequence[Setting]) -> str:
    return code(
        f"{each.name}={spelt(each.value)}"
        for each in settings
        if each.group in ("training", "additions") and each.value != each.built_in
    )


def parts() -> Iterator[str]:
    settings, summaries = {model: list_settings(model) for model in MODELS}, list_models()
    yield from (OPENING, "## The models")
    yield table(["Model", "Description"], ([f"`{model}`", summaries[model]] for model in MODELS))
    for group, opening in SHARED.items():
        found = {each.name: each for listed in settings.values() for each in listed if each.group == group}
        yield opening
        yield table(
            ["Setting", "Built in", "Meaning"],
            ([f"`{name}`", spelt(each.built_in), each.text()] for name, each in found.items()),
        )
    yield "## Training and additions on your own data"
    yield table(
        ["Models", "The `default` preset sets"],
        alike({model: changes(listed) for model, listed in settings.items()}),
    )
    yield "## Each model's own settings"
    for models, text in alike({model: own_table(listed) for model, listed in settings.items()}):
        yield from (f"### {models}", text)


def page() -> str:
    return "\n\n".join(parts()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
