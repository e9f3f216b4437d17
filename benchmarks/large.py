"""The tables of docs/large-data.md, on the orders that `benchmarks.orders` generates."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import hypercli
from benchmarks.commands import timed_process
from benchmarks.orders import true_labels, write_orders
from hypercli.runs.presets import LARGE, read_preset

LOADERS = {"torch_geometric": "PyTorch Geometric", "dgl": "DGL", "hypercli": "Ours"}
FULL_BATCH: dict[str, Any] = {"fanout": "full-batch"}
SAMPLED: dict[str, Any] = {"batch_size": 512, "fanout": 10}


def orders(folder: Path, millions: int) -> Path:
    """Generated unless it is there."""
    if not (path := folder / f"{millions}m").is_dir():
        write_orders(path, millions * 10**6)
    return path


def end_to_end(data: Path, model: str) -> list[str]:
    """From Parquet files that have no store yet to a Parquet file of predictions."""
    with tempfile.TemporaryDirectory() as work:
        os.environ["HYPER_CACHE"] = work
        train = timed_process(
            "-m", "hypercli", "train", model, "--data", str(data), "--out", f"{work}/run", "--json"
        )
        predict = timed_process("-m", "hypercli", "predict", f"{work}/run", "--out", f"{work}/labels.parquet")
        again = _seconds_to_start("train", model, "--data", str(data), "--out", f"{work}/again")
    seconds = (f"{value:,.0f}" for value in (train[0], predict[0], train[0] + predict[0]))
    peak, score = max(train[1], predict[1]) / 1e9, json.loads(train[2])["predictor"]["score"]
    return [f"`{model}` {data.name}", *seconds, f"{peak:.1f}", f"{again:.1f}", f"{score:.1f}"]


def _seconds_to_start(*arguments: str) -> float:
    """Until the command has its inputs, and says that it begins to train."""
    start, command = time.perf_counter(), [sys.executable, "-m", "hypercli", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        began = any(re.search("^Training |training takes batches", line) for line in process.stderr or ())
        seconds = time.perf_counter() - start
        process.kill()
    return seconds if began else np.nan


def accuracies(data: str, model: str, runs: int) -> list[str]:
    """The mean accuracy on all nodes at once and on samples, both with the settings of large data."""
    means = (
        statistics.mean(_accuracy(data, model, batches | {"seed": seed}) for seed in range(runs))
        for batches in (FULL_BATCH, SAMPLED)
    )
    return [f"`{model}` {Path(data).name}", *(f"{mean:.2f}" for mean in means)]


def _accuracy(data: str, model: str, settings: Mapping[str, Any]) -> float:
    """Generated orders have too few test nodes to show a point, so their unlabelled nodes are scored."""
    with tempfile.TemporaryDirectory() as work:
        settings, run = {**read_preset(LARGE), **settings}, f"{work}/run"
        report = hypercli.train(model, data, preset="default", settings=settings, out=run)
        if not Path(data).is_dir():
            return report.runs[0].test_score
        table = hypercli.predict(run).labels
    is_right = table["label"] == true_labels(len(table))[table["id"].astype(int)]
    return 100 * is_right[table["source"] == "predicted"].mean()


def loader_rates(data: Path, pythons: Mapping[str, str]) -> Iterator[list[str]]:
    """`pythons` names the interpreter that has each other library."""
    dataset = hypercli.load(data)
    assert dataset.table is not None
    members, x = dataset.hypergraph.members, np.ascontiguousarray(dataset.table.to_numpy(np.float32))
    with tempfile.TemporaryDirectory() as work:
        np.savez(
            file := f"{work}/data.npz", members=members.indices, offsets=members.indptr, x=x, y=dataset.labels
        )
        for library, python in {**pythons, "hypercli": sys.executable}.items():
            printed = subprocess.check_output([python, Path(__file__).with_name("loaders.py"), library, file])
            yield [LOADERS[library], f"{float(printed.split()[-1]):,.0f}"]


def rank_seconds(data: Path, model: str) -> Iterator[list[str]]:
    """30 epochs with their validations, and the whole command, with a thread for each rank."""

    def trained(ranks: int, batch_size: int, epochs: int) -> tuple[float, float]:
        settings = SAMPLED | {"batch_size": batch_size, "epochs": epochs}
        with tempfile.TemporaryDirectory() as work:
            seconds, _, output = timed_process(
                "-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--nproc-per-node={ranks}", "-m",
                "hypercli", "train", model, "--data", str(data), "--out", f"{work}/run", "--json",
                *(f"--set={key}={value}" for key, value in settings.items()),
                variables={"OMP_NUM_THREADS": "1"},
            )  # fmt: skip
        return json.loads(output)["runs"][0]["seconds"], seconds

    trained(1, 512, 1)  # so that no row pays for the store or the kernels
    for batch_size in (512, 1024):
        (one, whole_one), (two, whole_two) = (trained(ranks, batch_size, 30) for ranks in (1, 2))
        cells = f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×", f"{whole_one / whole_two:.2f}×"
        yield [f"`{model}`, batches of {batch_size:,}", *cells]
