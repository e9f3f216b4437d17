"""hyper homophily"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hypercli.analysis.homophily import homophily
from hypercli.cli import completion
from hypercli.cli.options import DATA_HELP, Json, Relations, with_column_options
from hypercli.cli.output import number, print_json_once, print_table, say
from hypercli.cli.progress import Bar
from hypercli.data.targets import NodeTargets
from hypercli.datasets.loading import files_of, load
from hypercli.errors import InputError
from hypercli.io.source import Source

MEASURES = {
    "class": {
        "edge_homophily": "h(e)",
        "node_homophily": "h(v)",
        "node_homophily_with_self": "h(v), counting the node itself",
    },
    "labels": {
        "edge_homophily": "h(e), the cosine between two members' labels",
        "node_homophily": "h(v), the same between a node and a neighbour",
    },
    "number": {
        "edge_homophily": "h(e), the share of the variance that a group explains",
        "node_homophily": "h(v), the same for a node and its neighbours",
        "neighbour_correlation": "correlation with the neighbours' mean",
    },
}
SPECTRUM = {
    "components": "components",
    "largest_component": "nodes in the largest",
    "spectral_gap": "its spectral gap",
    "cheeger_lower": "its Cheeger constant, at least",
    "cheeger_upper": "its Cheeger constant, at most",
    "label_energy": "Dirichlet energy of the labels",
}
log = logging.getLogger(__name__)


@with_column_options
def command(
    columns: Source,
    datasets: Annotated[
        list[str] | None, Argument(metavar="DATA...", help=DATA_HELP, autocompletion=completion.datasets)
    ] = None,
    data: Relations = None,
    per_node: Annotated[
        Path | None, Option(metavar="FILE", help="Write each node's h(v) to this table.")
    ] = None,
    per_edge: Annotated[
        Path | None, Option(metavar="FILE", help="Write each hyperedge's h(e) to this table.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw histograms of h(v) and h(e), as .png, .svg or .pdf.")
    ] = None,
    with_spectrum: Annotated[
        bool,
        Option(
            "--spectrum",
            help="Also measure how well the hypergraph is connected: components, spectral gap and "
            "Cheeger bounds.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Measure how alike the labels within groups are.

    h(e) is the share of a hyperedge's members that are in its largest class, and h(v) the share of a node's
    neighbours that have its label. Each stands beside what shuffled labels would give.

    Example: hyper homophily cora senate
    """
    sources = [replace(columns, data=each) for each in (*(datasets or ()), *([data] if data else ()))]
    if not sources:
        raise InputError("Name the DATA to measure, as in `hyper homophily cora`, or its files with --data.")
    if per_node or per_edge:
        from hypercli.io import export

        if len(sources) > 1:
            raise InputError("--per-node and --per-edge export one dataset. Run the command once for each.")
        export.check_outputs([per_node, per_edge], files_of(sources[0]))
    if plot:
        from hypercli.analysis import plots

        plots.require_figure_name(plot)
    with Bar() as bar:
        results = [homophily(load(source, features=False, progress=bar.download)) for source in sources]
    for dataset in (
        result.dataset for result in results if not isinstance(result.dataset.targets, NodeTargets)
    ):
        log.warning(f"{dataset.name} labels whole hypergraphs, not nodes, so homophily is undefined.")
    for dataset in (result.dataset for result in results if not result.dataset.origin.benchmark):
        log.info(f"Read {dataset.describe()}.")
        if not dataset.node_targets.is_known.any():
            log.warning(
                f"{dataset.name} has no labels, so homophily is undefined. See --nodes and --label-column."
            )
    if per_node or per_edge:
        tables = {per_node: results[0].node_table, per_edge: results[0].edge_table}
        export.write_tables({path: table() for path, table in tables.items() if path})

    if plot:
        plots.plot_homophily(results, plot)
    summaries = [result.summary() for result in results]
    if with_spectrum:
        from hypercli.analysis.spectrum import spectrum

        for summary, result in zip(summaries, results, strict=True):
            summary["spectrum"] = spectrum(result.dataset)
    if as_json:
        print_json_once({"datasets": summaries})
        return
    for index, summary in enumerate(summaries):
        if index:
            say()
        _print(summary)


def _print(summary: dict[str, Any]) -> None:
    kind = summary["target"]
    target = {"class": "{classes:,} classes", "labels": "{classes:,} labels", "number": "a number each"}[kind]
    say(
        (
            "{dataset}: {nodes:,} nodes, {hyperedges:,} hyperedges, {incidences:,} memberships, "
            + target
            + "; {nodes_without_neighbour:,} without a neighbour"
        ).format_map(summary)
    )
    print_table(
        ["measure", "value", "shuffled"],
        (
            (name, number(summary[key], 3), number(summary["shuffled"][key], 3))
            for key, name in MEASURES[kind].items()
        ),
    )
    if summary["relations"]:
        print_table(
            ["relation", "hyperedges", "memberships", "h(e)", "shuffled", "h(v)", "shuffled"],
            (
                (
                    row["relation"],
                    *(f"{row[key]:,}" for key in ("hyperedges", "incidences")),
                    *(
                        number(values[key], 3)
                        for key in ("edge_homophily", "node_homophily")
                        for values in (row, row["shuffled"])
                    ),
                )
                for row in summary["relations"]
            ),
        )
    if values := summary.get("spectrum"):
        bounds = (
            (name, "-" if values[key] is None else f"{values[key]:,.6g}") for key, name in SPECTRUM.items()
        )
        print_table(["bottlenecks", "value"], bounds)
    if summary["per_class"]:
        rows = [
            (
                row["class"],
                f"{row['nodes']:,}",
                *(number(row[key], 3) for key in ("node_homophily", "shuffled_node_homophily")),
                *(
                    (f"{row['hyperedges_led']:,}", number(row["edge_homophily"], 3))
                    if kind == "class"
                    else ()
                ),
            )
            for row in summary["per_class"]
        ]
        of_classes = ["class", "nodes", "h(v)", "shuffled", "largest in hyperedges", "their h(e)"]
        print_table(
            of_classes if kind == "class" else ["label", "nodes", "neighbours with it", "shuffled"], rows
        )
