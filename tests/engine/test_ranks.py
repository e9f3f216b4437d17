import json
import socket
from pathlib import Path

import pytest
import torch

from hypercli.engine.optimiser import Optimiser
from tests.support import python

SCRIPT = str(Path(__file__).with_name("ranks_script.py"))


def torchrun(port, *arguments):
    place = ["--master-addr", "127.0.0.1", "--master-port", str(port)]
    environment = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "OMP_NUM_THREADS": "1"}
    return python("-m", "torch.distributed.run", *place, *arguments, env=environment)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.slow
def test_ranks_share_one_job_and_resume_after_one_is_killed(hyper, shop, monkeypatch):
    common = f"--data {shop} --preset plain.yaml --device cpu --backend torch --precision float32"
    Path("plain.yaml").write_text(
        "{hidden: 8, epochs: 4, validate_every: 1, batch_size: 51, label_context: false, label_input: 0.5}"
    )
    exact = f"train edhnn {common} --set fanout=all --set dropout=0 --set feature_dropout=0 --epochs 1"
    noisy = f"train bhygnn {common} --set fanout=3 --json"
    lines = f"{exact} --out exact", f"train linear --data {shop} --out linear", f"{noisy} --out unbroken"
    port = free_port()
    nodes = [
        torchrun(port, "--nnodes", "2", "--node-rank", node, SCRIPT, *lines, f"{noisy} --out broken")
        for node in "01"
    ]
    (_, first_errors), (second_output, second_errors) = (node.communicate(timeout=200) for node in nodes)
    assert "Error: Another rank has ended" in first_errors
    assert "The first rank trains linear alone" in first_errors
    assert not second_output
    assert "Read " not in second_errors

    seen, update = [], Optimiser.update
    monkeypatch.setattr(
        Optimiser, "update", lambda *call, **more: seen.append(call[1]) or update(*call, **more)
    )
    hyper(f"{exact} --out alone")
    for rank in "01":
        torch.testing.assert_close(torch.load(f"gradients-{rank}.pt"), seen[:1], atol=1e-6, rtol=1e-4)

    assert Path("broken.resume/seed-0.safetensors").exists()
    resumed = torchrun(
        free_port(), "--nproc-per-node", "2", "-m", "hypercli", *f"{noisy} --out broken --resume".split()
    )
    output, errors = resumed.communicate(timeout=200)
    assert resumed.returncode == 0, errors
    assert json.loads(output)["run_dir"] == "broken"
    for file in ("weights.safetensors", "curve.csv"):
        assert Path("broken/seed-0", file).read_bytes() == Path("unbroken/seed-0", file).read_bytes()
    assert {path.name for path in Path().iterdir() if path.is_dir()} <= {
        "exact", "linear", "unbroken", "alone", "broken", "cache"
    }  # fmt: skip
