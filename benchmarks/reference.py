"""Both models in the plain style of the papers' code: eager float32, with a row per incidence.

They borrow the weights of hypercli's models and give the same outputs. As in the authors' code, features
are dense, every node is classified, and BHyGNN computes keys and values per incidence from [s ‖ t]. Unlike
there, noise is drawn on the device, nothing waits for it, and HealHGNN's dead last edge update is skipped.
"""

import math
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

SCATTER = "torch-scatter" if find_spec("torch_scatter") else "torch"


def scatter(values: Tensor, index: Tensor, size: int, reduce: str = "sum") -> Tensor:
    if SCATTER == "torch-scatter":
        import torch_scatter

        return torch_scatter.scatter(values, index, dim=0, dim_size=size, reduce=reduce)
    # Not index_add, which would keep its L×d input for the backward pass.
    out, index = values.new_zeros(size, values.shape[1]), index[:, None].expand_as(values)
    if reduce == "sum":
        return out.scatter_add_(0, index, values)
    return out.scatter_reduce_(0, index, values, {"max": "amax"}.get(reduce, reduce), include_self=False)


def bhygnn(model: Any, config: Any, x: Tensor, node: Tensor, edge: Tensor, edges: int) -> tuple[Tensor, Any]:
    """Logits and penalty. `node` and `edge` hold the two ends of each incidence."""
    training = model.training

    def encode(encoder: Any, z: Tensor) -> tuple[Tensor, Any]:
        inner = encoder.first(z).relu()
        mu = encoder.mu(inner)
        if not training:
            return mu, 0
        log_sigma = encoder.log_sigma(inner)
        sigma = log_sigma.exp()
        return mu + sigma * torch.randn_like(mu), ((mu**2 + sigma**2 - 1) / 2 - log_sigma).mean()

    def gate(vba: Any, sources: Tensor, targets: Tensor) -> tuple[Tensor, Any]:
        (h_source, kl_source), (h_target, kl_target) = (
            encode(vba.source, sources),
            encode(vba.target, targets),
        )
        h_nodes, h_edges = (h_target, h_source) if vba.targets_are_nodes else (h_source, h_target)
        at_edge = h_edges[edge]
        affinity = (h_nodes[node] * at_edge).sum(1, keepdim=True)
        logit = affinity + math.log(config.gate_rate / (1 - config.gate_rate))
        if not training:
            return logit.sigmoid(), 0
        gates = F.gumbel_softmax(F.pad(logit, (0, 1)), hard=True)[:, :1]
        random = (h_nodes[torch.randperm(len(x), device=x.device)[node]] * at_edge).sum(1)
        reconstruction = (F.softplus(-affinity).mean() + F.softplus(random).mean()) / 2
        off_rate = (logit.sigmoid().mean() - config.gate_rate).abs()
        return gates, reconstruction + config.beta * (kl_source + kl_target) + off_rate

    def half_step(step: Any, sources: Tensor, targets: Tensor, s: Tensor, t: Tensor) -> tuple[Tensor, Any]:
        gates, loss = gate(step.vba, sources, targets)
        layer, size = step.transformer, len(targets)
        pairs = torch.cat([sources[s], targets[t]], dim=1)
        keys = F.linear(pairs, torch.cat([layer.source_key.weight, layer.target_key.weight], dim=1))
        scores = F.leaky_relu((keys.view(-1, *layer.seed.shape) * layer.seed).sum(2), 0.2)
        w = (scores - scatter(scores.detach(), t, size, "max")[t]).exp()
        w = w / scatter(w, t, size)[t] * gates
        w = w / scatter(w, t, size).clamp(min=0.25)[t]
        values = layer.source_value(pairs[:, : config.hidden]).view(-1, *layer.seed.shape)
        pooled = scatter((values * w[:, :, None]).flatten(1), t, size) + layer.target_value(targets)
        q = layer.pooled_norm(layer.seed.flatten() + pooled)
        return F.dropout(layer.output_norm(q + layer.mlp(q)).relu(), config.dropout, training), loss

    first = z_node = F.dropout(model.input(x).relu(), config.dropout, training)
    z_edge, penalty = scatter(z_node[node], edge, edges, "mean"), 0
    for broadcast, receive in zip(model.broadcast, model.receive, strict=True):
        z_edge, broadcast_loss = half_step(broadcast, z_node, z_edge, node, edge)
        z_node, receive_loss = half_step(receive, z_edge, z_node, edge, node)
        penalty = penalty + broadcast_loss + receive_loss
    return model.classifier(z_node) + model.input_classifier(first), config.alpha * penalty


def healhgnn(
    model: Any, config: Any, x: Tensor, node: Tensor, edge: Tensor, edges: int
) -> tuple[Tensor, Any]:
    index, size, other = (
        {"node": node, "edge": edge},
        {"node": len(x), "edge": edges},
        {"node": "edge", "edge": "node"},
    )
    ones = x.new_ones(len(node), 1)
    scale = {side: scatter(ones, index[side], size[side]).rsqrt().nan_to_num(posinf=0) for side in index}

    def P(side: str, z: Tensor) -> Tensor:
        return scatter((z * scale[other[side]])[index[other[side]]], index[side], size[side]) * scale[side]

    def A(side: str, z: Tensor) -> Tensor:
        return P(side, P(other[side], z))

    def dropout(z: Tensor) -> Tensor:
        return F.dropout(z, config.dropout, model.training)

    def inner(net: Any, z: Tensor) -> Tensor:
        return net.second(F.gelu(dropout(net.first(z))))

    def coef(net: Any, z: Tensor) -> Tensor:
        return net.norm(inner(net, z))

    v = F.gelu(dropout(model.input(x)))
    z = z0 = {"node": model.input_norm(v), "edge": model.input_norm(P("edge", v))}
    boundary = {}
    for side, shared in model.exchangers.items():
        u = A(side, z0[side])
        boundary[side] = (dropout(inner(shared.boundary, u / u.std(0))) / config.tau).sigmoid()
    for layer, norm in zip(model.layers, model.norms, strict=True):
        updated = {}
        for side, step in layer.items():
            shared, b, i = model.exchangers[side], boundary[side], 1 - boundary[side]
            q, c = A(side, i * z[side]), config.coupling * P(side, z[other[side]])
            flux = coef(shared.rate, z[side]) * q + coef(shared.exchange, z[side]) * c
            mix = i * (A(side, z[side]) + q + c) + b * flux
            updated[side] = norm(dropout(inner(step.update, mix)) + coef(step.source, z0[side]))
        z = updated
    return model.output(z["node"]), 0


REFERENCES = {"bhygnn": bhygnn, "healhgnn": healhgnn}
