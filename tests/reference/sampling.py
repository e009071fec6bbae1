"""Top-k and the Plackett-Luce law, in NumPy."""

import numpy as np


def top_k(scores, k):
    return np.argsort(-scores, kind="stable")[:k]


def conditional_probabilities(scores, places, temperature):
    """Of each slot's item, given the slots above it."""
    logits, found = scores.astype(np.float64) / temperature, []
    for place in places:
        found.append(1 / np.exp(np.minimum(logits - logits[place], 700)).sum())
        logits[place] = -np.inf
    return np.array(found)
