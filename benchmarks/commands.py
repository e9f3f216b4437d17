"""Time whole commands, from start to exit, and the same calls from a running Python process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hypercli
from benchmarks import orders
from hypercli.data.dataset import Dataset
from hypercli.data.targets import NodeClasses

Row = tuple[str, float, float, float, float]  # what, cold, warm, in Python, peak bytes


def write_text_orders(folder: Path, rows: int) -> None:
    """A membership table with skewed degrees, and a node table a tenth as long."""
    random, nodes = np.random.default_rng(0), rows // 10
    products = "SKU-" + pd.Series(range(nodes)).astype("str")
    baskets = "ORDER-" + pd.Series(np.sort(random.integers(rows // 5, size=rows))).astype("str")
    members = products.take((nodes * random.random(rows) ** 2).astype(int)).reset_index(drop=True)
    folder.mkdir()
    pd.DataFrame({"order": baskets, "product": members}).to_csv(folder / "hyperedges.csv", index=False)
    columns = {"label": random.choice([*"abcd", ""], nodes), "price": random.lognormal(size=nodes).round(2)}
    pd.DataFrame({"product": products} | columns).to_csv(folder / "nodes.csv", index=False)


def timed_process(*arguments: str, variables: Mapping[str, str] = {}) -> tuple[float, float, str]:
    """Python's seconds, peak bytes and output. Started from a small process, since a child inherits its
    parent's peak."""
    wrapper = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "status = subprocess.call(sys.argv[1:]); usage = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print('', time.perf_counter() - start, usage.ru_maxrss * 1024); sys.exit(status)"
    )
    command = [sys.executable, "-c", wrapper, sys.executable, *arguments]
    printed = subprocess.run(
        command, check=True, capture_output=True, text=True, env={**os.environ, **variables}
    ).stdout
    output, seconds, peak = printed.rsplit(" ", 2)
    return float(seconds), float(peak), output


def _timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _homophily(data: str) -> object:
    return hypercli.homophily(hypercli.load(data)).summary()


def _in_thousands(memberships: int) -> float:
    """The seconds of `homophily` where each hyperedge has 1,000 members, and each node 10 hyperedges."""
    random, nodes = np.random.default_rng(0), memberships // 10
    index = np.stack([random.integers(nodes, size=memberships), np.arange(memberships) // 1000])
    graph = hypercli.Hypergraph.from_hyperedge_index(index, nodes)
    data = Dataset("thousands", graph, NodeClasses(random.integers(4, size=nodes), tuple("abcd")))
    first = _timed(call := partial(hypercli.homophily, data))
    return first if first > 10 else _timed(call)  # a short first call is mostly the loading of its kernel


def command_times(device: str) -> Iterator[Row]:
    """Cold is with empty dataset and kernel caches; warm is the same command again."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)

        def row(what: str, line: str, call: Callable[[], object]) -> Row:
            caches = ("HYPER_CACHE", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR")
            os.environ.update(dict.fromkeys(caches, tempfile.mkdtemp(dir=work)))
            lines = (line.format(out=work / f"out-{len(list(work.iterdir()))}") for _ in range(2))
            (cold, *_), (warm, peak, _) = (timed_process("-m", "hypercli", *line.split()) for line in lines)
            return what, cold, warm, _timed(call), peak

        for data in ("cora", "walmart"):
            yield row(f"homophily {data}", f"homophily {data}", partial(_homophily, data))
        for model, data, epochs in (
            ("bhygnn", "house", 50),
            ("healhgnn", "senate", 20),
            ("bhygnn", "walmart", 5),
        ):
            run = work / f"{model}-{data}"
            yield row(
                f"train {model} {data}, {epochs} epochs",
                f"train {model} --data {data} --epochs {epochs} --device {device} --out {{out}}",
                partial(hypercli.train, model, data, settings={"epochs": epochs}, device=device, out=run),
            )
            yield row(
                f"predict {model} {data}",
                f"predict {run} --device {device} --out {{out}}.csv",
                partial(hypercli.predict, run, out=work / "labels.csv", device=device),
            )
        page = work / "report.html"
        yield row(
            "report bhygnn walmart",
            f"report {run} --device {device} --out {page}",
            partial(hypercli.write_report, run, page, device=device),
        )
        orders.write_orders(shop := work / "shop", 10**5)
        blend = work / "auto-shop"
        yield row(
            "train auto, 100,000 membership rows",
            f"train auto --data {shop} --device {device} --out {{out}}",
            partial(hypercli.train, "auto", shop, device=device, out=blend),
        )
        yield row(
            "predict auto",
            f"predict {blend} --device {device} --out {{out}}.csv",
            partial(hypercli.predict, blend, out=work / "labels.csv", device=device),
        )
        for table in ("why", "doubts"):
            wanted: dict[str, Any] = {table: work / f"{table}.csv"}
            yield row(
                f"predict auto --{table}",
                f"predict {blend} --device {device} --out {{out}}.csv --{table} {{out}}-{table}.csv",
                partial(hypercli.predict, blend, out=work / "labels.csv", device=device, **wanted),
            )
        yield row(
            "report auto",
            f"report {blend} --device {device} --out {page}",
            partial(hypercli.write_report, blend, page, device=device),
        )
        for rows in (10**5, 10**6, 10**7):
            yield f"homophily, {rows:,} memberships in thousands", np.nan, np.nan, _in_thousands(rows), np.nan
        for rows in (10**6, 10**7):
            write_text_orders(folder := work / f"orders-{rows}", rows)
            seconds, peak, _ = timed_process("-c", f"import hypercli; hypercli.load({str(folder)!r})")
            yield f"read {rows:,} membership rows", np.nan, seconds, np.nan, peak
