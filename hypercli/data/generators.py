"""Generated datasets. Each is fixed: a run's seed does not change it."""

from collections.abc import Callable

import numpy as np

from hypercli.data.hypergraph import Hypergraph, membership_of_lists, names


def synthetic() -> Hypergraph:
    """4 classes of 500 nodes; 1,000 hyperedges, each with 5 nodes of one class and 10 of the others."""
    random = np.random.RandomState(0)  # unlike Generator, its stream is the same in every NumPy release
    labels = np.repeat(np.arange(4), 500)
    hyperedges = [
        [
            *random.choice(np.flatnonzero(labels == chosen), 5, replace=False),
            *random.choice(np.flatnonzero(labels != chosen), 10, replace=False),
        ]
        for chosen in random.randint(4, size=1000)
    ]
    members = membership_of_lists(hyperedges, len(labels))
    return Hypergraph(
        "synthetic",
        members,
        labels,
        tuple("0123"),
        names(range(2000)),
        names(range(1000)),
        benchmark="synthetic",
    )


GENERATORS: dict[str, Callable[[], Hypergraph]] = {"synthetic": synthetic}
