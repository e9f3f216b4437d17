import json
import logging
import os
from concurrent.futures import Future
from dataclasses import dataclass

import pytest
import torch
from hypothesis import HealthCheck, settings

from hypercli.cli.app import run
from hypercli.studies.hardware import Hardware
from hypercli.studies.jobs import perform
from tests.support import EXAMPLE, SHARED

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Its own folder and cache for each test, and an empty mirror so that none reaches the network."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)  # the same path on any CPU
    monkeypatch.setenv("HYPER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HYPER_MIRROR", str(tmp_path / "no-mirror"))


@pytest.fixture(autouse=True)
def _gpu_only_where_marked(request, monkeypatch, tmp_path_factory):
    """Other tests take the same path on any machine. Those on a GPU share its slow machine test."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif torch.cuda.is_available():
        monkeypatch.setattr("hypercli.engine.machine.verdicts.cache_root", tmp_path_factory.getbasetemp)
    else:
        pytest.skip("needs a GPU")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"needs the benchmark files and reference values in {SHARED}")
    return SHARED


@pytest.fixture
def mirror(shared, monkeypatch):
    monkeypatch.setenv("HYPER_MIRROR", str(shared / "data"))
    return shared / "data"


@pytest.fixture
def shop(tmp_path):
    """The example's files in the working folder, and the options that read them."""
    for file in EXAMPLE.glob("*.csv"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    return "orders.csv --nodes products.csv --label-column category"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def hyper(capsys):
    """Run a command line in this process, and check its exit status."""

    def call(line, *more, status=0):
        capsys.readouterr()
        result = Result(run([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return call


class Inline:
    """Spares each test the seconds that a worker process takes to import torch."""

    on_gpu = False

    def __init__(self, hardware):
        self.threads, self.level = torch.get_num_threads(), logging.getLogger("hypercli").level

    def submit(self, task):
        future = Future()
        future.set_result(perform(task, Hardware("cpu"), 1.0))
        return future

    def close(self):
        torch.set_num_threads(self.threads)
        logging.getLogger("hypercli").setLevel(self.level)


@pytest.fixture
def workers_in_this_process(monkeypatch):
    monkeypatch.setattr("hypercli.studies.workers.LocalWorkers", Inline)
