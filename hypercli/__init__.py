"""Classify the nodes of a hypergraph. Each command has one call here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hypercli import cpu, errors

__version__ = "0.5.0"

cpu.set_cpu_defaults()  # now, since torch reads some of them as it is imported

if TYPE_CHECKING:
    from hypercli import nn as nn
    from hypercli.analysis.augment import augment as augment
    from hypercli.analysis.homophily import homophily as homophily
    from hypercli.analysis.plots import plot_homophily as plot_homophily
    from hypercli.analysis.spectrum import spectrum as spectrum
    from hypercli.data.dataset import Dataset as Dataset
    from hypercli.data.hypergraph import Hypergraph as Hypergraph
    from hypercli.datasets.cache import fetch as fetch
    from hypercli.datasets.loading import load as load
    from hypercli.engine.doctor import doctor as doctor
    from hypercli.io.arrays import dataset_of as dataset_of
    from hypercli.io.source import Source as Source
    from hypercli.registry import list_models as list_models
    from hypercli.report.page import write_report as write_report
    from hypercli.runs.catalogue import list_settings as list_settings
    from hypercli.runs.estimator import NodeClassifier as NodeClassifier
    from hypercli.runs.estimator import NodeRegressor as NodeRegressor
    from hypercli.runs.evaluate import evaluate as evaluate
    from hypercli.runs.predict import predict as predict
    from hypercli.runs.train import train as train
    from hypercli.studies.hardware import Hardware as Hardware
    from hypercli.studies.reproduce import reproduce as reproduce
    from hypercli.studies.tune import tune as tune
    from hypercli.tasks.reports import Report as Report
    from hypercli.tasks.reports import ScoreReport as ScoreReport
    from hypercli.tasks.reports import WholeReport as WholeReport

# Imported on first use, so that commands which need no torch start at once.
_MODULES = {
    "Dataset": "data.dataset",
    "Hardware": "studies.hardware",
    "Hypergraph": "data.hypergraph",
    "NodeClassifier": "runs.estimator",
    "NodeRegressor": "runs.estimator",
    "ScoreReport": "tasks.reports",
    "Report": "tasks.reports",
    "Source": "io.source",
    "WholeReport": "tasks.reports",
    "augment": "analysis.augment",
    "dataset_of": "io.arrays",
    "doctor": "engine.doctor",
    "evaluate": "runs.evaluate",
    "fetch": "datasets.cache",
    "homophily": "analysis.homophily",
    "list_models": "registry",
    "list_settings": "runs.catalogue",
    "load": "datasets.loading",
    "plot_homophily": "analysis.plots",
    "predict": "runs.predict",
    "reproduce": "studies.reproduce",
    "spectrum": "analysis.spectrum",
    "train": "runs.train",
    "tune": "studies.tune",
    "write_report": "report.page",
}
__all__ = ["cpu", "errors", "nn"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("hypercli.nn")
    if name not in _MODULES:
        raise AttributeError(f"module 'hypercli' has no attribute {name!r}")
    return getattr(import_module(f"hypercli.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
