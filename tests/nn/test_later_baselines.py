"""The later baselines against their equations, written with dense matrices and loops."""

import math
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hypercli.nn.external import network_class
from hypercli.nn.paths import shortest_paths
from tests.nn.test_baselines import BASELINES, power
from tests.support import NETWORKS, incidence

# A chain with a loop, so that some nodes and hyperedges are three hops apart, by several paths.
HYPEREDGES = [[0, 1, 2], [2, 3], [1, 4], [3, 4, 5], [5, 6], [6], [6, 7, 8]]
NODES = 10  # node 9 is in no hyperedge
PATTERN = incidence(HYPEREDGES, NODES)
I = torch.eye(NODES, dtype=torch.double)  # noqa: E741
SETTINGS = {
    "sheafhgnn": {"heads": 2},
    "phenomnn": {"clique_weight": 2.0, "star_weight": 5.0, "step_size": 0.4},
    "tfhnn": {"distance": 3, "restart": 0.2},
    "khgnn": {"distance": 3, "paths": 8},
    "hds": {"period": 3, "node_rate": 0.3, "edge_rate": 0.8},
}


def build(name, **settings):
    torch.manual_seed(0)
    kind = network_class(name)
    model = kind(5, 3, kind.Config(**{"layers": 2, "hidden": 8, "dropout": 0} | settings)).double()
    for parameter in model.parameters():  # gains, norms and tokens start at values that would hide a fault
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model, torch.randn(NODES, 5, dtype=torch.double)


def dense(weights):
    return I.new_zeros(PATTERN.shape).index_put((PATTERN.rows, PATTERN.cols), weights[:, 0].double())


def means(A):
    return A / A.sum(1, keepdim=True).clamp(min=1e-300)


def normalised(A):
    return power(A.sum(1), -0.5) @ A @ power(A.sum(1), -0.5)


def inverse_roots(H):
    return torch.diag(H.sum(1).clamp(min=1e-100) ** -0.5)


def smoothing(H):
    return inverse_roots(H) @ H @ power(H.sum(0), -1) @ H.T @ inverse_roots(H)


def gcnii(model, z0, convolution):
    z = z0 = z0.relu()
    for number, layer in enumerate(model.layers, 1):
        beta = math.log(0.5 / number + 1)
        mapping = (1 - beta) * torch.eye(8, dtype=z.dtype) + beta * layer.weight.T
        z = ((0.9 * convolution(z, number) + 0.1 * z0) @ mapping).relu()
    return z


def unigcnii_encoder(model, z0, H):
    A = inverse_roots(H) @ H @ power(means(H.T) @ H.sum(1), -0.5) @ means(H.T)
    return gcnii(model, z0, lambda z, _: A @ z)


def hypeboy(model, x, H):
    return model.output(unigcnii_encoder(model, model.input(x), H))


def deephgnn(model, x, H):
    return model.output(gcnii(model, model.input(x), lambda z, _: smoothing(H) @ z))


def framehgnn(model, x, H):
    """Lagrange's form of the polynomial through each band's response at the Chebyshev points."""
    laplacian, points = I - smoothing(H), [(1 + math.cos((2 * k + 1) * math.pi / 8)) / 2 for k in range(4)]
    bands = [0, 0, 0]
    for point in points:
        basis = torch.linalg.multi_dot([(laplacian - p * I) / (point - p) for p in points if p != point])
        fine, coarse = math.pi * point / 4, math.pi * point / 2
        filters = math.cos(fine) * math.cos(coarse), math.cos(fine) * math.sin(coarse), math.sin(fine)
        bands = [band + response**2 * basis for band, response in zip(bands, filters, strict=True)]
    torch.testing.assert_close(sum(bands), I)  # the frame is tight

    def convolution(z, layer):
        return sum(band @ z * gain for band, gain in zip(bands, model.bands.gains[layer - 1], strict=True))

    return model.output(gcnii(model, model.input(x), convolution))


def phenomnn(model, x, H):
    Ac, As = normalised(H @ H.T + I), normalised(H @ power(H.sum(0), -1) @ H.T + I)
    preconditioner = (2 * Ac.sum(1).diag() + 5 * As.sum(1).diag() + I).inverse()
    y = y0 = model.input(x).relu()
    for _ in range(2):
        y = 0.6 * y + 0.4 * preconditioner @ (2 * Ac @ y + 5 * As @ y + y0)
    return model.output(y.relu())


def tfhnn(model, x, H):
    W = 0.8 * normalised(H @ power(H.sum(0), -1) @ H.T + I)
    z = (W.matrix_power(3) + 0.2 * sum(W.matrix_power(hop) for hop in range(3))) @ x
    for layer, norm in zip((model.input, *model.layers), model.norms, strict=True):
        z = norm(layer(z)).relu()
    return model.output(z)


def senshnn(model, x, H):
    z, R = model.input(x).relu(), means(H) @ means(H.T)
    for layer in model.layers:
        z = sum(R.matrix_power(k) @ z @ W.T for k, W in enumerate(layer.weight.split(8, dim=1)))
        z = (z + layer.bias).relu()
    return model.output(z)


def hds(model, x, H):
    v = model.input(x).relu()
    e, edges = means(H.T) @ v, torch.eye(len(HYPEREDGES), dtype=x.dtype)
    A = torch.cat([torch.cat([0.7 * I, 0.3 * means(H)], 1), torch.cat([0.8 * means(H.T), 0.2 * edges], 1)])
    for of_nodes, of_edges in zip(model.node_controls, model.edge_controls, strict=True):
        controlled = torch.cat([v + of_nodes(v).relu(), e + of_edges(e).relu()])
        v, e = (A.matrix_power(3) @ controlled).split(PATTERN.shape)
    return model.output(v)


def sheafhgnn(model, x, H):
    """With the whole [N·d, M·d] matrix of restriction maps."""
    z, stalk = model.input(x).view(2 * NODES, 4), torch.eye(2, dtype=x.dtype)
    x_node = z.view(NODES, 2, 4).mean(1)
    maps = (model.node_map(x_node)[:, None] + model.edge_map(means(H.T) @ x_node)).tanh()
    sheaf = torch.diag_embed(H[:, :, None] * maps).transpose(1, 2).reshape(2 * NODES, -1)
    Dv, De = inverse_roots(H).kron(stalk), power(H.sum(0), -1).kron(stalk)
    M = Dv @ sheaf @ De @ sheaf.T @ Dv
    for layer in model.layers:
        out = (I.kron(stalk) + M - 2 * M.diag().diag()) @ layer(z)
        z = F.elu(out)
    return model.output(out.view(NODES, 8))


def deep_sets(model, z0, H):
    z = z0.relu()
    for step, A in zip(model.steps, [H.T, H] * 2, strict=True):
        edges, z = z, step.rho_norm(step.rho(means(A) @ step.phi_norm(step.phi(z)).relu())).relu()
    return z, edges


def hygcl(model, x, H):
    return model.output(deep_sets(model, model.input(x), H)[0])


def all_shortest_paths(hyperedges, start, hops):
    """Nodes are (0, v) and hyperedges (1, e)."""
    graph = nx.Graph(((0, v), (1, e)) for e, members in enumerate(hyperedges) for v in members)
    graph.add_node(start)
    ends = (end for end, length in nx.shortest_path_length(graph, start).items() if length == 2 * hops)
    return [path for end in ends for path in nx.all_shortest_paths(graph, start, end)]


def khgnn(model, x, H):
    net, z0 = model.path_gates, model.input(x).relu()
    z = [z0, means(H.T) @ z0]
    u = [net.embedding(side) for side in z]

    def gates(path):
        stops = [u[side][index] for side, index in path]
        *first, last = (
            net.merge((stops[at] + stops[at + 1]).relu() + (stops[at + 2] + stops[at + 1]).relu()).relu()
            for at in range(0, len(path) - 1, 2)
        )
        if len(first) == 2:
            last = net.merge(first.pop() + last).relu()
        return net.gates(net.merge(first[0] + last).relu()).sigmoid()

    for step, (layer, side) in zip(model.steps, [(0, 1), (0, 0), (1, 1), (1, 0)], strict=True):
        messages = means((H, H.T)[side]) @ z[1 - side]
        for start in range(len(messages)):
            for paths in (all_shortest_paths(HYPEREDGES, (side, start), hops) for hops in (2, 3)):
                messages[start] += sum(gates(p)[layer] * z[side][p[-1][1]] / len(paths) for p in paths)
        z[side] = step(torch.cat([z[side], messages], dim=1)).relu()
    return model.output(z[0])


def assert_same_with_gradients(ours, theirs, inputs):
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.square().sum(), inputs, materialize_grads=True) for out in (ours, theirs))
    )


@pytest.mark.parametrize("name", sorted(set(NETWORKS) - {"bhygnn", "healhgnn", *BASELINES}))
@pytest.mark.parametrize("is_weighted", [False, True])
def test_matches_its_dense_equations(name, is_weighted):
    model, x = build(name, **SETTINGS.get(name, {}))
    weights = (is_weighted * torch.randn(PATTERN.num_entries, 1, dtype=x.dtype)).exp().requires_grad_()
    ours = model.eval()(x, PATTERN.weighted(weights) if is_weighted else PATTERN).logits
    inputs = [*model.parameters(), *[weights] * is_weighted]
    assert_same_with_gradients(ours, globals()[name](model, x, dense(weights)), inputs)


@pytest.mark.parametrize("most", [2, 8])
def test_bounded_paths_follow_memberships_and_fill_their_slots(most):
    random = np.random.default_rng(0)
    hyperedges = [random.choice(30, 5, replace=False).tolist() for _ in range(40)]
    for hops, paths in enumerate(shortest_paths(incidence(hyperedges, 30), 3, most), 2):
        table = torch.stack([stop.cols for stop in paths.stops], dim=1).tolist()
        assert paths.filled.max() == most and len(table) == paths.filled.sum() == len(set(map(tuple, table)))
        for path in table:
            assert len(set(path[::2])) == hops + 1 and len(set(path[1::2])) == hops
            assert all(
                {*ends} <= {*hyperedges[e]} for ends, e in zip(pairwise(path[::2]), path[1::2], strict=True)
            )


@pytest.mark.parametrize("name", ["hds", "phenomnn"])
def test_bfloat16_does_not_round_small_steps_away(name):
    """Training may be in bfloat16, and predictions are always in float32."""
    small_steps = {"hds": {"node_rate": 0.01}, "phenomnn": {"step_size": 0.01, "layers": 40}}
    model, x = build(name, **small_steps[name])
    model, x = model.float().eval(), x.float()
    with torch.autocast("cpu", torch.bfloat16):
        rounded = model(x, PATTERN).embeddings
    exact = model(x, PATTERN).embeddings
    assert (rounded - exact).norm() < 0.006 * exact.norm()
