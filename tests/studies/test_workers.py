"""Real worker processes, and a real Ray cluster on loopback."""

import json
import socket
from pathlib import Path

import psutil
import pytest

import hypercli
from hypercli.errors import InputError
from hypercli.studies.hardware import Hardware
from tests.support import ROOT, python, write

STUDY = """
title: Mine
runs: 6
settings: {epochs: 15, hidden: 16, precision: float32}
rows: [{name: ours, model: bhygnn}]
columns: [{data: ./orders}]
"""

# In a process of its own, since Ray cannot be taken out of one again.
CLUSTER = """
import json, os, shutil, time
from unittest import mock
import ray
from ray.cluster_utils import Cluster
import hypercli

with mock.patch("ray._private.node.Node.start_api_server"):  # it would look for cloud providers
    node = {"num_cpus": 1, "object_store_memory": 80 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    second = cluster.add_node(**node)
seen = []

def progress(title, done, total):
    if done == 0:
        shutil.rmtree("orders")  # no worker can read the data from a disk
        while ray.available_resources().get("CPU") or ray.cluster_resources().get("CPU") != 2:
            time.sleep(0.05)
        time.sleep(1)  # both nodes are now in their first run, which takes seconds to import torch
        cluster.remove_node(second, allow_graceful=False)
        seen.append(len(second.live_processes()))

def shares():
    # Of the memory, for a task that asks for more until it has all.
    from hypercli.studies import cluster as module
    from hypercli.studies.jobs import Failure, Job

    def perform(task, hardware, share):
        with open(task.settings["log"], "a") as log:
            print(share, file=log)
        return {0: {"device": "cpu"} if share == 1 else Failure("", 4, needs_memory=True)}

    def perform_here(*arguments):
        from hypercli.studies import cluster

        cluster.perform = perform
        return cluster._perform_here(*arguments)

    cluster.add_node(**node | {"num_cpus": 4})
    with mock.patch.object(module, "_perform_here", perform_here):
        workers = module.RayWorkers(hypercli.Hardware(ray=cluster.address, threads=2))
    workers.submit(Job(b"", {"log": os.path.abspath("shares")}, (), (0,))).result()
    return open("shares").read().split()

try:
    hardware = hypercli.Hardware(ray=cluster.address)
    result = hypercli.reproduce("mine.yaml", out="ray", hardware=hardware, progress=progress)
    found = {"shares": shares(), "address": cluster.address, "alive_on_the_second": seen}
    with open("found.json", "w") as file:  # Ray prints its warnings on standard output
        json.dump(found | result.model_dump(), file)
finally:
    cluster.shutdown()
"""


@pytest.fixture
def study():
    write("orders/hyperedges.csv", (ROOT / "examples/shop/orders.csv").read_bytes())
    write(
        "orders/nodes.csv", (ROOT / "examples/shop/products.csv").read_text().replace("category", "label", 1)
    )
    return write("mine.yaml", STUDY)


def numbers(runs):
    return [(run["seed"], run["val_accuracy"], run["test_accuracy"]) for run in runs]


@pytest.mark.slow
def test_lost_workers_lose_no_result_locally_or_on_a_cluster(study):
    killed, before = [], set(psutil.Process().children())

    def kill_the_workers(title, done, total):
        if done == 2 and not killed:
            killed.extend(
                child
                for child in set(psutil.Process().children()) - before
                if "LokyProcess" in " ".join(child.cmdline())
            )
            for child in killed:
                child.kill()

    single = hypercli.reproduce(study, out="one", hardware=Hardware("cpu", jobs=1)).cells[0].runs
    local = hypercli.reproduce(study, out="two", hardware=Hardware("cpu", jobs=2), progress=kill_the_workers)
    assert len(killed) == 2
    assert numbers(local.cells[0].runs) == numbers(single)
    assert [run["seed"] for run in single] == list(range(6))

    pytest.importorskip("ray")
    environment = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    _, err = python(write("cluster.py", CLUSTER), env=environment).communicate(timeout=200)
    assert Path("found.json").exists(), err
    remote = json.loads(Path("found.json").read_text())
    assert remote["address"].startswith("127.0.0.1:")
    assert remote["shares"] == ["0.5", "1.0"]
    assert remote["alive_on_the_second"] == [0]
    assert numbers(remote["cells"][0]["runs"]) == numbers(single)
    assert remote["runs_trained"] == len(list(study.parent.glob("ray/scores/*.json"))) == 6


def test_a_wrong_address_is_refused_at_once(study):
    pytest.importorskip("ray")
    with socket.socket() as unused, pytest.raises(InputError, match="Cannot join a Ray cluster"):
        unused.bind(("127.0.0.1", 0))
        hypercli.reproduce(study, hardware=Hardware(ray=f"127.0.0.1:{unused.getsockname()[1]}"))
