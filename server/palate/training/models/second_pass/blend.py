"""Finds how much of a network's logit to add to the trees' score."""

from typing import NamedTuple

import numpy as np
import scipy  # loads its parts on first use, which spares a training run with no second pass
from numpy.typing import NDArray

_LEAST_EVIDENCE = 1.35  # in log-likelihood: noise passes it one time in twenty
_SHRINKS = -4, 0.9  # below 0 too, or a network would be credited with sharpening timid trees


class Blend(NamedTuple):
    weight: float
    shrink: float
    gain: float  # the factor on the liked item's probability, over the trees' best calibration


def fit_blend(
    margins: NDArray[np.float32],
    logits: NDArray[np.float32],
    offsets: NDArray[np.float32],
    known: NDArray[np.bool_],
) -> Blend:
    """Two good models mostly agree, so their plain sum would be too sure of itself. The trees'
    score therefore gives way as the logit comes in. Candidates not `known` keep their score."""
    base = np.where(np.isfinite(offsets), margins + offsets, -np.inf)
    terms = np.where(known, np.stack([logits, -margins]), 0).astype(np.float64)
    terms -= known * terms.sum(2, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = scipy.special.log_softmax(base + np.tensordot(weights, terms, 1), axis=1)
        return -logs[:, 0].mean(), ((np.exp(logs) * terms).sum(2) - terms[..., 0]).mean(1)

    alone, both = (
        scipy.optimize.minimize(loss, np.zeros(2), jac=True, bounds=[(0, most), _SHRINKS])
        for most in (0, 4)
    )
    gain = alone.fun - both.fun
    if gain * len(base) < _LEAST_EVIDENCE:
        return Blend(0, 0, 1)
    return Blend(float(both.x[0]), float(both.x[1]), float(np.exp(gain)))


def group_auc(scores: NDArray[np.float32], offsets: NDArray[np.float32]) -> float:
    """How often the liked item is above another candidate, of all that the sample stands for."""
    real = np.isfinite(offsets[:, 1:])
    wins = (np.sign((scores[:, :1] - scores[:, 1:])[real]) + 1) / 2
    return float(np.average(wins, weights=np.exp(offsets[:, 1:][real])))
