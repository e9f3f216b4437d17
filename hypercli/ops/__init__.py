"""Sparse operators over an incidence structure. No other package knows a back end."""

from hypercli.ops.backend import BACKENDS, default_backend
from hypercli.ops.dropout import Dropout
from hypercli.ops.functional import at_cols, at_rows, row_mean, sddmm, segment_softmax, segment_sum, spmm
from hypercli.ops.gaussian import sample_gaussian
from hypercli.ops.incidence import Incidence

__all__ = [
    "BACKENDS",
    "Dropout",
    "Incidence",
    "at_cols",
    "at_rows",
    "default_backend",
    "row_mean",
    "sample_gaussian",
    "sddmm",
    "segment_softmax",
    "segment_sum",
    "spmm",
]
