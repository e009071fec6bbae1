"""What became of each slot of some served pages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.records import Keys, Mask, key_of, keys_of, pair_keys
from palate.state.counters import ActionWeights
from palate.state.profiles import IMPRESSION_CODE
from palate.storage.served_records import ServedPage
from palate.training.dataset import Dataset
from palate.training.sequels import Sequels


class Outcomes(NamedTuple):
    """The pages' slots, end to end. An item that was only served is neither seen nor liked."""

    starts: NDArray[np.intp]  # of each page, and then the end
    users: Keys  # of each page, after merges; NOBODY if erased or unknown
    seen: Mask
    liked: Mask

    def of(self, page: int) -> slice:
        return slice(self.starts[page], self.starts[page + 1])


class Reactions:
    """The events that may have come from a page."""

    def __init__(self, dataset: Dataset, weights: ActionWeights) -> None:
        events, self._identities = dataset.events(), dataset.identities
        unsearched = ~events["searched"]
        self._events, self._feed_ids = events[unsearched], dataset.feed_ids()[unsearched]
        weight = weights.of(self._events["action"], self._events["value"])
        shown = self._events["action"] == IMPRESSION_CODE
        self._kinds = np.column_stack([shown | (weight != 0), weight > 0, weight < 0])

    def to(self, pages: Sequence[ServedPage]) -> Outcomes:
        """An event counts for its user's page that it names or, naming none, soon followed."""
        owner = self._identities.owner_at
        users = np.array(
            [(p.user_id and owner(key_of(p.user_id), p.time)) or 0 for p in pages], "i8"
        )
        sizes = np.array([len(page.sources) for page in pages], np.intp)
        items = np.frombuffer(b"".join(page.items for page in pages), "<i8")
        times = np.repeat(np.array([page.time for page in pages], np.int64), sizes)
        feed_ids = np.repeat(keys_of(page.feed_id for page in pages), sizes)
        events, named = self._events, self._feed_ids != 0
        unnamed = ~named & (events["time"] >= times.min(initial=2**62))
        pairs = pair_keys(events["user"], events["item"])
        served = pair_keys(np.repeat(users, sizes), items)
        # With no times, an event that names its page counts whenever it comes.
        counts = _counts(
            (pair_keys(self._feed_ids[named], pairs[named]), np.zeros(named.sum(), np.int64)),
            self._kinds[named],
            (pair_keys(feed_ids, served), np.zeros_like(items)),
        ) + _counts(
            (pairs[unnamed], events["time"][unnamed]),
            self._kinds[unnamed],
            (served, times),
        )
        seen, praised, disliked = counts.T > 0
        return Outcomes(np.append(0, np.cumsum(sizes)), users, seen, praised & ~disliked)


def _counts(events: tuple[Keys, Keys], kinds: Mask, slots: tuple[Keys, Keys]) -> Keys:
    """For each slot's (key, time): the events of each kind with that key, from soon after."""
    sequels, counts = Sequels(*events), np.zeros((len(slots[0]), kinds.shape[1]), np.int64)
    sums = np.pad(np.cumsum(kinds[sequels.order], axis=0), ((1, 0), (0, 0)))
    places, starts, ends = sequels.runs(*slots)
    counts[places] = sums[ends] - sums[starts]
    return counts
