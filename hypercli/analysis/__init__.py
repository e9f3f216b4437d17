"""Measures of a labelled hypergraph. Nothing here imports torch."""
