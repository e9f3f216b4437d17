import logging
from concurrent.futures import Future

import pytest
import torch

from hypercli.studies.tasks import Hardware, perform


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
