"""A study: a table whose rows and columns say what each cell trains. docs/studies.md has the format."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from hypercli.errors import InputError, suggestion
from hypercli.models.base import Settings
from hypercli.shipped import STUDIES, study_names
from hypercli.studies.measures import MEASURES
from hypercli.training.presets import read_preset


class Row(Settings):
    name: str
    model: str
    preset: str | None = None
    settings: dict[str, Any] = {}
    published: str | None = None  # its row in the paper's table; by default its model's


class Column(Settings):
    data: str
    name: str | None = None
    panel: str = ""  # of a plot
    x: float | None = None
    settings: dict[str, Any] = {}

    @property
    def title(self) -> str:
        return self.name or " ".join([self.data, *(f"{key}={value}" for key, value in self.settings.items())])


class Study(Settings):
    title: str
    published: str | None = None  # a table of published.yaml
    runs: int = Field(10, ge=1)
    settings: dict[str, Any] = {}
    noisy_settings: dict[str, Any] = {}  # for the datasets with noisy features
    measures: tuple[str, ...] = ("test",)
    show: dict[str, str] = {}  # further numbers that the measures give → their headings
    plots: tuple[Literal["test", "energy", "embedding"], ...] = ()  # among the measures
    x_label: str = ""
    rows: list[Row] = Field(min_length=1)
    columns: list[Column] = Field(min_length=1)


def read_study(name: str | Path) -> Study:
    path = STUDIES / f"{name}.yaml" if name in study_names() else Path(name)
    if not path.is_file():
        raise InputError(f"{str(name)!r} is no study or file. {suggestion(str(name), study_names())}")
    try:
        study = Study.model_validate(read_preset(path))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ", ".join(f"item {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
        raise InputError(f"{path}, {place}: {problem['msg']}. See docs/studies.md for the format.") from None
    for measure in study.measures:
        if measure not in MEASURES:
            raise InputError(f"{path}: there is no measure {measure!r}. {suggestion(measure, MEASURES)}")
    if lacking := set(study.plots) - set(study.measures):
        raise InputError(f"{path}: the plot {min(lacking)!r} needs that measure. Add it to `measures`.")
    for names in ([row.name for row in study.rows], [column.title for column in study.columns]):
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{path}: {repeated[0]!r} names two rows or columns. Give each its own name.")
    return study
