"""Generated datasets. Each is fixed: a run's seed does not change it.

A generator's parameters follow its name, as in `csbm:heterophily=3,nodes=2000`. All draw from RandomState:
unlike Generator's, its stream is the same in every NumPy release.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, islice, pairwise
from typing import Any

import numpy as np

from hypercli.data.arrays import UNKNOWN, Integers, names
from hypercli.data.dataset import Dataset, Origin
from hypercli.data.hypergraph import Hypergraph, membership_of_lists
from hypercli.data.targets import HypergraphTargets, NodeClasses, NodeNumbers
from hypercli.errors import InputError, quoted

MAX_SIZE = 10_000_000  # nodes or memberships
SHAPES = ("single", "path", "ring", "dumbbell")
BRIDGE = 4  # pairs between a dumbbell's rings
SOURCE, TARGET = 0, 1  # the first two nodes of a shape
TRANSFER_NOISE = 0.1


def synthetic() -> Dataset:
    """4 classes of 500 nodes; 1,000 hyperedges, each with 5 nodes of one class and 10 of the others."""
    random, labels = np.random.RandomState(0), np.repeat(np.arange(4), 500)
    hyperedges = [
        [
            *random.choice(np.flatnonzero(labels == chosen), 5, replace=False),
            *random.choice(np.flatnonzero(labels != chosen), 10, replace=False),
        ]
        for chosen in random.randint(4, size=1000)
    ]
    return _dataset(hyperedges, labels)


def csbm(
    heterophily: int = 1, nodes: int = 5000, hyperedges: int = 1000, size: int = 15, seed: int = 0
) -> Dataset:
    """Two equal classes. A hyperedge has `heterophily` members of its minority class, which it draws itself:
    were that always the same class, a node's degree would give its class away."""
    _require(2 * heterophily <= size, "heterophily may be at most half of size")
    _require(1 <= size <= nodes // 2, "size must lie between 1 and half of nodes")
    _require(max(nodes, hyperedges * size) <= MAX_SIZE, f"the limit is {MAX_SIZE:,} nodes or memberships")
    random, half = np.random.RandomState(seed), nodes // 2
    starts, counts = (0, half), (half, nodes - half)
    members = [
        [
            *starts[minority] + distinct(random, heterophily, counts[minority]),
            *starts[1 - minority] + distinct(random, size - heterophily, counts[1 - minority]),
        ]
        for minority in random.randint(2, size=hyperedges)
    ]
    return _dataset(members, np.repeat([0, 1], counts))


def transfer(
    shape: str = "ring", distance: int = 6, size: int = 4, copies: int = 200, seed: int = 0
) -> Dataset:
    """Unconnected copies of a shape. Only a copy's target has a label, and only its source shows it."""
    graph, firsts = _copies(shape, distance, size, copies)
    random = np.random.RandomState(seed)
    classes, labels = random.permutation(copies) % 2, np.full(graph.num_nodes, UNKNOWN)
    features = np.pad(TRANSFER_NOISE * random.standard_normal((len(labels), 2)), ((0, 0), (2, 0))).astype(
        np.float32
    )
    labels[firsts + TARGET] = classes
    features[firsts + SOURCE, classes] = 1
    return Dataset("", graph, NodeClasses(labels, ("0", "1")), features=features)


def swap(
    shape: str = "ring", distance: int = 6, size: int = 4, copies: int = 100, scored: str = "ends",
    seed: int = 0,
) -> Dataset:  # fmt: skip
    """The regression of Gravina et al. (2025), on the shapes of `transfer`.

    Each node has one random value, but the source has 1 and the target 0. Those two are to swap their
    values. Where all nodes are scored, the others are to keep theirs.
    """
    _require(scored in ("ends", "all"), "scored must be 'ends' or 'all'")
    graph, firsts = _copies(shape, distance, size, copies)
    values = np.random.RandomState(seed).random_sample(graph.num_nodes).astype(np.float32)
    wanted = values.astype(float) if scored == "all" else np.full(graph.num_nodes, np.nan)
    values[firsts + SOURCE] = wanted[firsts + TARGET] = 1
    values[firsts + TARGET] = wanted[firsts + SOURCE] = 0
    return Dataset("", graph, NodeNumbers(wanted), features=values[:, None])


def _copies(shape: str, distance: int, size: int, copies: int) -> tuple[Hypergraph, Integers]:
    """Also the first node of each copy.

    `distance` counts the hyperedges between source and target, and `size` is that of those that are no pairs.
    """
    _require(shape in SHAPES, f"shape must be one of {quoted(SHAPES)}")
    _require(size >= 2 and copies >= 8, "size must be at least 2, and copies at least 8")
    _require(distance >= (BRIDGE + 2 if shape == "dumbbell" else 1), f"distance is too short for a {shape}")
    _require(2 * distance * size * copies <= MAX_SIZE, f"the limit is {MAX_SIZE:,} memberships")
    fresh = count(2)

    def chain(start: int, end: int, sizes: Sequence[int]) -> list[list[int]]:
        joints = pairwise([start, *islice(fresh, len(sizes) - 1), end])
        return [[*pair, *islice(fresh, members - 2)] for pair, members in zip(joints, sizes, strict=True)]

    def ring(start: int, opposite: int, across: int) -> list[list[int]]:
        return chain(start, opposite, [size] * across) + chain(start, opposite, [size] * across)

    if shape == "ring":
        one = ring(SOURCE, TARGET, distance)
    elif shape == "dumbbell":
        left, right, first = next(fresh), next(fresh), (distance - BRIDGE) // 2
        one = (
            ring(SOURCE, left, first)
            + chain(left, right, [2] * BRIDGE)
            + ring(right, TARGET, distance - BRIDGE - first)
        )
    else:
        one = chain(SOURCE, TARGET, [size] + [2] * (distance - 1) * (shape == "path"))
    per_copy = next(fresh)
    firsts = np.arange(copies) * per_copy
    hyperedges = [[first + node for node in edge] for first in firsts for edge in one]
    return _hypergraph(hyperedges, copies * per_copy), firsts


def clumps(copies: int = 600, seed: int = 0) -> Dataset:
    """Small hypergraphs with two numbers to predict for each, both standardised: the share of its nodes that
    are marked, and the share that are in a hyperedge with a marked node."""
    _require(8 <= copies <= MAX_SIZE // 50, f"copies must lie between 8 and {MAX_SIZE // 50:,}")
    random = np.random.RandomState(seed)
    sizes, edge_counts = random.randint(10, 21, copies), random.randint(2, 13, copies)
    node_offsets = np.cumsum([0, *sizes])
    hyperedges = [
        first + distinct(random, 3, size)
        for first, size, edges in zip(node_offsets, sizes, edge_counts, strict=False)
        for _ in range(edges)
    ]
    marked = random.random_sample(sizes.sum()) < np.repeat(random.uniform(0.1, 0.6, copies), sizes)
    dataset = _dataset(hyperedges, np.full(len(marked), UNKNOWN))
    members = dataset.hypergraph.members
    shares = np.add.reduceat(
        np.column_stack([marked, members.T @ (members @ marked)]) * 1.0, node_offsets[:-1]
    )
    shares /= sizes[:, None]
    targets = ((shares - shares.mean(0)) / shares.std(0)).astype(np.float32)
    per_hypergraph = HypergraphTargets(
        node_offsets,
        targets,
        np.array([1, 1, 1, 2, 3])[np.arange(copies) % 5],
        False,
    )
    return replace(
        dataset, features=np.column_stack([marked, ~marked]).astype(np.float32), targets=per_hypergraph
    )


GENERATORS: dict[str, Callable[..., Dataset]] = {
    generator.__name__: generator for generator in (synthetic, csbm, transfer, swap, clumps)
}


def generate(name: str) -> Dataset:
    kind, _, text = name.partition(":")
    defaults = {key: value.default for key, value in inspect.signature(GENERATORS[kind]).parameters.items()}
    values: dict[str, Any] = {}
    try:
        for key, _, value in (
            part.replace(" ", "").partition("=") for part in text.split(",") if part.strip()
        ):
            _require(key in defaults, f"its parameters are {quoted(defaults) or 'none'}, and not {key!r}")
            _require(key not in values, f"{key} is given twice")
            is_number = isinstance(defaults[key], int)
            _require(
                not is_number or (value.isdecimal() and len(value) < 10),
                f"write {key}=N, with a whole number",
            )
            values[key] = int(value) if is_number else value
        return replace(GENERATORS[kind](**values), name=name, origin=Origin(kind))
    except InputError as error:
        raise InputError(f"Cannot generate {name!r}: {error}.") from None


def distinct(random: np.random.RandomState, count: int, limit: int) -> Integers:
    """Up to `count` different numbers below `limit`, in time that grows with `count` only."""
    if 2 * count >= limit:
        return random.permutation(limit)[:count]
    drawn: set[int] = set()
    while len(drawn) < count:
        drawn.update(random.randint(limit, size=count - len(drawn)).tolist())
    return np.array(sorted(drawn), np.int64)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def _hypergraph(hyperedges: Sequence[Any], num_nodes: int) -> Hypergraph:
    ids = names(range(num_nodes)), names(range(len(hyperedges)))
    return Hypergraph(membership_of_lists(hyperedges, num_nodes), *ids)


def _dataset(hyperedges: Sequence[Any], labels: Integers) -> Dataset:
    classes = tuple(map(str, range(labels.max() + 1)))
    return Dataset("", _hypergraph(hyperedges, len(labels)), NodeClasses(labels, classes))
