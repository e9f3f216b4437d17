"""hyper report"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hypercli.cli.options import Device, Json, TrustedModels
from hypercli.cli.output import print_json_once, say
from hypercli.cli.progress import Bar


def command(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that `hyper train` saved.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write the page.")],
    model: TrustedModels = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Write an HTML page of scores and plots for saved runs.

    The page works offline. With several runs, it compares each with the first.

    Example: hyper report runs/bhygnn-cora runs/healhgnn-cora --out cora.html
    """
    from hypercli.report.page import write_report

    with Bar() as bar:
        write_report(runs, out, model=model, device=device, download_progress=bar.download)
    if as_json:
        print_json_once({"out": str(out), "runs": [str(run) for run in runs], "bytes": out.stat().st_size})
    else:
        say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB)")
