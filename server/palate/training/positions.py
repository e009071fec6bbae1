"""How much attention each position gets, from the rare swaps of neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palate._ext.sampling import KEPT, SWAPPED
from palate.records import Reals
from palate.storage.served_records import ServedPage
from palate.training.outcomes import Outcomes

POSITIONS = 40  # later ones count as the last
_LEAST_LIKES = 20
_EXPONENT, _SPREAD = 0.3, 0.4  # of the power law, as believed before any swap
_ROUGHNESS = 0.2  # expected of each step around that law, as a share of an exponent of 1


class Attention(NamedTuple):
    shares: Reals  # by position, of that of the first
    swaps: int  # that were seen


def estimate_attention(pages: Sequence[ServedPage], outcomes: Outcomes) -> Attention:
    """Half the sum of a slot's click rates with and without a swap is its attention times the
    mean appeal of the pair. The next slot has the same pair, so their ratio is free of appeal."""
    swaps = np.frombuffer(b"".join(p.swaps or bytes(len(p.sources)) for p in pages), np.uint8)
    firsts = np.array([page.slot for page in pages], np.intp) - outcomes.starts[:-1]
    positions = np.arange(len(swaps)) + np.repeat(firsts, np.diff(outcomes.starts))
    # Where the next slot was swapped in its turn, it had another item.
    paired = (positions < POSITIONS - 1) & (np.append(swaps[1:], 0) != SWAPPED)
    shown, liked = np.zeros((2, 2, 2, POSITIONS - 1))  # by slot of the pair, swap and position
    for swap, kind in enumerate((KEPT, SWAPPED)):
        upper = np.flatnonzero(paired & (swaps == kind))
        for step in range(2):
            for counts, happened in (shown, outcomes.seen), (liked, outcomes.liked):
                counts[step, swap] = np.bincount(
                    positions[upper], happened[upper + step], POSITIONS - 1
                )
    if liked[:, 1].sum() < _LEAST_LIKES:
        return Attention(np.ones(POSITIONS), int(shown[0, 1].sum()))
    return Attention(_curve(shown, liked), int(shown[0, 1].sum()))


def _curve(shown: Reals, liked: Reals) -> Reals:
    """Each step's ratio, pulled toward a power law as far as it is uncertain."""
    measured = (shown.min(axis=(0, 1)) > 0) & (liked.sum(axis=(0, 1)) > 0)
    shown = np.maximum(shown, 1)
    upper, lower = (liked / shown).sum(axis=1)
    # The usual rate stands in the denominator, as the few swaps would add their noise to it.
    usual = np.maximum(liked.sum(axis=(0, 1)) / shown.sum(axis=(0, 1)), 1e-9)
    drops = 2 * np.arctanh(np.clip((upper - lower) / (4 * usual), -0.95, 0.95))
    precisions = measured * 4 * usual / (1 / shown).sum(axis=(0, 1))
    steps = np.diff(np.log(np.arange(1, POSITIONS + 1)))
    own = (_ROUGHNESS * steps) ** 2
    weights = precisions / (1 + precisions * own)
    evidence, prior = weights * steps, _SPREAD**-2
    if evidence @ steps < prior:  # the curve would be more belief than measurement
        return np.ones(POSITIONS)
    exponent = (evidence @ drops + prior * _EXPONENT) / (evidence @ steps + prior)
    drops = exponent * steps + weights * own * (drops - exponent * steps)
    return np.exp(-np.append(0, np.cumsum(np.maximum(drops, 0))))
