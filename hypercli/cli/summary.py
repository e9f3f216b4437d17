"""The report of `train` and `eval`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hypercli.cli.output import number, print_json_once, print_table, say
from hypercli.errors import AccuracyMissed

if TYPE_CHECKING:
    from hypercli.training.scores import Report, Spread

BASELINES = {
    "majority_class": "majority class",
    "features_alone": "features alone",
    "label_propagation": "label propagation",
}


def print_report(report: Report, as_json: bool, per_class: bool) -> None:
    if as_json:
        print_json_once(report.model_dump(mode="json"))
        return
    say(
        f"{report.model} on {report.dataset} ({report.device}, {report.backend} back end, {report.precision})"
    )
    say(f"Protocol: {_protocol(report)}")
    print_table(
        ["seed", "val", "test", "macro-F1", "test nodes", "best epoch", "seconds"],
        (
            (
                f"{run.seed} (interrupted)" if run.interrupted else run.seed,
                *(number(score, 2) for score in (run.val_accuracy, run.test_accuracy, run.test_macro_f1)),
                f"{run.test_nodes:,}",
                f"{run.best_epoch}/{run.epochs}",
                number(run.seconds, 1),
            )
            for run in report.runs
        ),
    )
    if per_class:
        print_table(
            ["class", "nodes", "precision", "recall", "F1"],
            (
                (
                    row.label,
                    f"{row.nodes:,}",
                    *(number(score, 1) for score in (row.precision, row.recall, row.f1)),
                )
                for row in report.per_class
            ),
        )
    rows = [(report.model, _spread(report.test_accuracy), _spread(report.test_macro_f1))]
    if report.published:
        rows.append((f"published ({report.published.table})", _spread(report.published), ""))
    rows += [(BASELINES[name], _spread(score), "") for name, score in report.baselines.items() if score]
    print_table(["", "test accuracy", "macro-F1"], rows)
    say()
    say(f"Run: {report.run_dir}")


def require_accuracy(report: Report, minimum: float | None) -> None:
    if minimum is not None and report.test_accuracy.mean < minimum:
        raise AccuracyMissed(
            f"The test accuracy of {report.test_accuracy.mean:.2f} is below --min-accuracy {minimum:g}."
        )


def _protocol(report: Report) -> str:
    protocol = report.protocol
    if protocol.split == "column":
        split = "the table's split column"
    else:
        split = f"{'stratified' if protocol.stratified else 'random'} {protocol.split} split"
    features = f"{protocol.feature_dim:,} features"
    if protocol.noise is not None:
        features += f" made from the labels with noise {protocol.noise:g}"
    return f"{split}, {features}" + ", training labels as input" * protocol.label_input


def _spread(score: Spread) -> str:
    return f"{score.mean:.2f}" + ("" if score.std is None else f" ± {score.std:.2f}")
