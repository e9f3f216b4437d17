"""The operators that models are written on. No other package knows a back end."""

from hypercli.ops.attention import gated_softmax, sample_gates
from hypercli.ops.backend import BACKENDS, chosen_backend, default_backend, using
from hypercli.ops.columns import column_moments, rescaled
from hypercli.ops.dense import Affine, affine, gelu, layer_norm, relu, robin_mix, sample_gaussian
from hypercli.ops.incidence import Incidence
from hypercli.ops.noise import Dropout, Noise, next_key, seeded_torch, shuffled_rows, uniform
from hypercli.ops.pieces import Pieces, whole
from hypercli.ops.piecewise import Piecewise
from hypercli.ops.recomputation import Recompute, recomputable, recomputing
from hypercli.ops.sparse import (
    at_cols,
    at_rows,
    normalised_weight,
    propagate,
    row_mean,
    sddmm,
    segment_max,
    segment_softmax,
    segment_sum,
    spmm,
    times_weights,
    weighted_degree,
)

__all__ = [
    "BACKENDS",
    "Affine",
    "Dropout",
    "Incidence",
    "Noise",
    "Pieces",
    "Piecewise",
    "Recompute",
    "affine",
    "at_cols",
    "at_rows",
    "chosen_backend",
    "column_moments",
    "default_backend",
    "gated_softmax",
    "gelu",
    "layer_norm",
    "next_key",
    "normalised_weight",
    "propagate",
    "recomputable",
    "recomputing",
    "relu",
    "rescaled",
    "robin_mix",
    "row_mean",
    "sample_gates",
    "sample_gaussian",
    "sddmm",
    "seeded_torch",
    "segment_max",
    "segment_softmax",
    "segment_sum",
    "shuffled_rows",
    "spmm",
    "times_weights",
    "uniform",
    "using",
    "weighted_degree",
    "whole",
]
