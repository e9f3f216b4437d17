"""Workers on a Ray cluster. Ray runs a task again if its worker or its machine is lost."""

import logging
import socket
from concurrent.futures import Future
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from hypercli.errors import InputError
from hypercli.studies.tasks import Hardware, Task, perform_shared
from hypercli.studies.workers import Results

RETRIES = 5
CONNECT_SECONDS = 5


class RayWorkers:
    def __init__(self, hardware: Hardware):
        try:
            import ray
        except ImportError:
            raise InputError("--ray needs the ray package. Run `pip install ray`.") from None
        if hardware.jobs or hardware.device not in ("auto", "cpu", "cuda"):
            raise InputError("Ray places the jobs itself. Leave out --jobs, and use --device cpu or cuda.")
        self.ray, self.threads, self.connected_here = ray, hardware.threads, not ray.is_initialized()
        try:
            if self.connected_here:
                _require_listener(str(hardware.ray))
                ray.init(hardware.ray, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Cannot join a Ray cluster at {hardware.ray!r}: {error}. "
                "Give the HOST:PORT that `ray start` printed."
            ) from error
        self.references: list[Any] = []
        self.on_gpu = hardware.device != "cpu" and bool(ray.cluster_resources().get("GPU"))
        self.hardware = replace(hardware, device="cuda" if self.on_gpu else "cpu")
        largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
        if (hardware.device == "cuda" and not self.on_gpu) or 0 < largest < self.threads:
            self.close()
            raise InputError(
                "No machine of the cluster has what --device and --threads ask for. Ask for less."
            )
        self.remote = ray.remote(num_cpus=self.threads, num_gpus=int(self.on_gpu), max_retries=RETRIES)(
            perform_shared
        )
        self.graphs: dict[bytes, Any] = {}

    def submit(self, task: Task) -> Future[Results]:
        if task.graph not in self.graphs:  # so that each machine receives it once
            self.graphs[task.graph] = self.ray.put(task.graph)
        self.references.append(
            self.remote.remote(self.graphs[task.graph], replace(task, graph=b""), self.hardware)
        )
        return self.references[-1].future()

    def close(self) -> None:
        if self.connected_here:
            self.ray.shutdown()
            return
        for reference in self.references:
            self.ray.cancel(reference, force=True)


def _require_listener(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 0), CONNECT_SECONDS).close()
