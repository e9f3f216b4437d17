"""Classify the nodes of a hypergraph."""

__version__ = "0.1.0"
