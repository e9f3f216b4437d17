"""Real worker processes, and a real Ray cluster on loopback."""

import json
import socket

import psutil
import pytest

import hypercli
from hypercli.errors import InputError
from hypercli.studies.tasks import Hardware
from hypercli.studies.workers import local_devices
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

try:
    hardware = hypercli.Hardware(ray=cluster.address)
    result = hypercli.reproduce("mine.yaml", out="ray", hardware=hardware, progress=progress)
    print(json.dumps({"address": cluster.address, "alive_on_the_second": seen, **result.model_dump()}))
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
    out, err = python(write("cluster.py", CLUSTER), env=environment).communicate(timeout=200)
    assert out, err
    remote = json.loads(out.splitlines()[-1])
    assert remote["address"].startswith("127.0.0.1:")
    assert remote["alive_on_the_second"] == [0]
    assert numbers(remote["cells"][0]["runs"]) == numbers(single)
    assert remote["runs_trained"] == len(list(study.parent.glob("ray/scores/*.json"))) == 6


def test_a_wrong_address_is_refused_at_once(study):
    pytest.importorskip("ray")
    with socket.socket() as unused, pytest.raises(InputError, match="Cannot join a Ray cluster"):
        unused.bind(("127.0.0.1", 0))
        hypercli.reproduce(study, hardware=Hardware(ray=f"127.0.0.1:{unused.getsockname()[1]}"))


def test_each_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    monkeypatch.setattr("torch.cuda.set_device", lambda _: None)
    assert local_devices(Hardware()) == ["cuda:0", "cuda:1", "cuda:2"]
    assert local_devices(Hardware("cuda:1", jobs=2)) == ["cuda:1", "cuda:1"]
    assert local_devices(Hardware("cpu", jobs=2)) == ["cpu", "cpu"]
