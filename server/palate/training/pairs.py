"""Items that were liked in one visit, and the loss that brings their vectors together."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from palate.records import SECOND, Keys, Mask
from palate.training.histories import Likes
from palate.training.loop import Fitted, Schedule, contrastive_loss, fit

Places = NDArray[np.intp]

VISIT_GAP = 30 * 60 * SECOND
BATCH = 512
_PAIR_DISTANCE = 5
_LEAST_PAIRS = 1000
_LEAST_CHECKED = 100
_MOST_CHECKED = 8 * BATCH
_MOST_FIRSTS = 3000 * BATCH
_TEMPERATURE = 0.1


class Pairs(NamedTuple):
    trained: Places
    checked: Places


def is_set_aside(keys: Keys) -> Mask:
    """A twelfth of items, the same in every run, on which no content model is ever trained."""
    return keys % 12 == 0


def visit_pairs(likes: Likes, aside: Mask, random: np.random.Generator) -> Pairs | None:
    """Rows liked close together in one visit or, with few of those, in any. None with too few.

    Content is for items that nobody has touched, so it is checked on those that are `aside`.
    """
    same_user = np.diff(likes.users, prepend=-1) == 0
    for continues in (same_user & (np.diff(likes.times, prepend=0) <= VISIT_GAP), same_user):
        visits = np.cumsum(~continues)
        firsts = random.permutation(len(visits))[:_MOST_FIRSTS]
        found = []
        for distance in range(1, _PAIR_DISTANCE + 1):
            starts = firsts[firsts + distance < len(visits)]
            starts = starts[visits[starts] == visits[starts + distance]]
            found.append(np.column_stack([likes.rows[starts], likes.rows[starts + distance]]))
        if len(pairs := np.concatenate(found).astype(np.intp)) >= _LEAST_PAIRS:
            break
    else:
        return None
    pairs = pairs[random.permutation(len(pairs))]
    is_aside = aside[pairs].any(axis=1)
    trained, checked = pairs[~is_aside], pairs[is_aside][:_MOST_CHECKED]
    if len(checked) < _LEAST_CHECKED:  # too few items to split by
        checked, trained = np.split(trained, [min(len(trained) // 10, _MOST_CHECKED)])
    return Pairs(trained, checked) if len(trained) >= _LEAST_PAIRS // 2 else None


def fit_pairs(
    label: str,
    net: torch.nn.Module,
    pairs: Pairs,
    batch: int,
    schedule: Schedule,
    random: np.random.Generator,
) -> Fitted:
    """The net takes an array of places, and gives unit vectors."""

    def loss(some: Places) -> torch.Tensor:
        left, right = net(some.T.ravel()).chunk(2)
        a, b = torch.from_numpy(some.astype(np.int32)).T
        # Another pair that shares an item is no counter-example.
        shared = (a[:, None] == a) | (b[:, None] == b) | (a[:, None] == b)
        return contrastive_loss(left, right, _TEMPERATURE, shared)

    checks = np.array_split(pairs.checked, -(-len(pairs.checked) // batch))
    return fit(
        label,
        net,
        lambda: loss(pairs.trained[random.integers(len(pairs.trained), size=batch)]),
        lambda: float(np.mean([loss(some).item() for some in checks])),
        schedule._replace(check_every=min(schedule.check_every, len(pairs.trained) // batch + 1)),
    )
