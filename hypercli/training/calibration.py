"""Temperature scaling, so that a probability of 0.8 is right about 80% of the time."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from hypercli.data.hypergraph import Integers


def fit_temperature(logits: np.ndarray, labels: Integers) -> float:
    # Platt's smoothing: a few validation nodes, all correct, are no proof of certainty.
    doubt = 1 / (len(labels) + 2)

    def loss(log_temperature: float) -> float:
        log_p = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        return -((1 - doubt) * log_p[np.arange(len(labels)), labels].mean() + doubt * log_p.mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 5), method="bounded").x))
