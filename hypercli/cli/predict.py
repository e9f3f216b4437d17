"""hyper predict"""

from pathlib import Path
from typing import Annotated

from typer import Option

from hypercli.cli.options import (
    Backend,
    Device,
    Json,
    OtherData,
    Run,
    TrustedModels,
    other_source,
    with_column_options,
)
from hypercli.cli.output import print_json_once, say
from hypercli.cli.progress import Bar
from hypercli.cli.summary import print_expectations
from hypercli.io.source import Source


@with_column_options
def command(
    columns: Source,
    run: Run,
    out: Annotated[
        Path, Option(metavar="FILE", help="Where to write the predictions, as .csv, .parquet or .xlsx.")
    ],
    data: OtherData = None,
    why: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the groups and columns that moved each prediction most."),
    ] = None,
    doubts: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the given labels that look wrong, and what to label next."),
    ] = None,
    embeddings: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each node's embedding vector.")
    ] = None,
    explain: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Also write bhygnn's gate probabilities or healhgnn's boundary scores. For the "
            "reasons behind predictions, use --why.",
        ),
    ] = None,
    model: TrustedModels = None,
    device: Device = "auto",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Write a prediction for every node, under your own ids.

    Example: hyper predict runs/shop --out categories.csv
    """
    from hypercli.runs.predict import predict

    with Bar() as bar:
        predictions = predict(
            run,
            other_source(data, columns),
            out=out,
            embeddings=embeddings or False,
            explain=explain or False,
            why=why or False,
            doubts=doubts or False,
            model=model,
            device=device,
            backend=backend,
            download_progress=bar.download,
        )
    nodes, predicted = len(predictions.labels), int((predictions.labels["source"] == "predicted").sum())
    expected = {key: getattr(predictions, key) for key in ("expected_accuracy", "expected_score")}
    if as_json:
        paths = {"out": out, "embeddings": embeddings, "explain": explain, "why": why, "doubts": doubts}
        files = {key: path and str(path) for key, path in paths.items()}
        counts = {"run_dir": str(run), "nodes": nodes, "given": nodes - predicted, "predicted": predicted}
        print_json_once({key: each and each.model_dump() for key, each in expected.items()} | counts | files)
        return
    print_expectations(*expected.values())
    say(f"Wrote {out}: {predicted:,} predicted labels and {nodes - predicted:,} given ones")
    if (reasons := predictions.why) is not None:
        say(f"Wrote {why}: {len(reasons):,} reasons for {(reasons['rank'] == 1).sum():,} predictions")
    if predictions.doubts is not None:
        given = (predictions.doubts["source"] == "given").sum()
        others = len(predictions.doubts) - given
        then = f", then {others:,} unlabelled nodes, the most worth labelling first" if others else ""
        say(f"Wrote {doubts}: {given:,} given labels, the most doubtful first{then}")
    if embeddings:
        say(f"Wrote {embeddings}: a vector for each of {nodes:,} nodes")
    if predictions.explanation is not None:
        say(f"Wrote {explain}: {len(predictions.explanation):,} rows of {', '.join(predictions.explanation)}")
