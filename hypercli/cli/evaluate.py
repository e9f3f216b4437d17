"""hyper eval"""

from hypercli.cli.options import (
    Backend,
    Device,
    Json,
    MinAccuracy,
    MinScore,
    OtherData,
    Run,
    TrustedModels,
    other_source,
    with_column_options,
)
from hypercli.cli.progress import Bar
from hypercli.cli.summary import print_report, require_accuracy, require_score
from hypercli.io.source import Source


@with_column_options
def command(
    columns: Source,
    run: Run,
    data: OtherData = None,
    min_accuracy: MinAccuracy = None,
    min_score: MinScore = None,
    model: TrustedModels = None,
    device: Device = "auto",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Score a saved run on its test nodes, overall and per class.

    With --data, score the labelled nodes that the run neither trained nor validated on.

    Example: hyper eval runs/house --min-accuracy 80
    """
    from hypercli.runs.evaluate import evaluate

    with Bar() as bar:
        report = evaluate(
            run,
            other_source(data, columns),
            model=model,
            device=device,
            backend=backend,
            download_progress=bar.download,
        )
    print_report(report, as_json, per_class=True)
    require_accuracy(report, min_accuracy)
    require_score(report, min_score)
