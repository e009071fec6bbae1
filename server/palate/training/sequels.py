"""Finds the events that soon followed a served slot, for those that do not name their page."""

import numpy as np

from palate.records import HOUR, Keys

_SOON = HOUR // 2
_SIEVE_MASK = (1 << 24) - 1


class Sequels:
    """`order` sorts events by key and then by time, so that one slot's are one run of it."""

    def __init__(self, keys: Keys, times: Keys) -> None:
        by_time = np.argsort(times)
        self._times = times[by_time]
        self._keys, ranks = np.unique(keys[by_time], return_inverse=True)
        self._ranks = np.sort(ranks << 32 | np.arange(len(keys)))  # of the key, and of the time
        self.order = by_time[self._ranks & 0xFFFFFFFF]
        self._sieve = np.zeros(_SIEVE_MASK + 1, bool)  # most slots have no event
        self._sieve[self._keys & _SIEVE_MASK] = True

    def runs(self, keys: Keys, times: Keys) -> tuple[Keys, Keys, Keys]:
        """The slots whose key some event has, and where each one's run starts and ends."""
        slots = np.flatnonzero(self._sieve[keys & _SIEVE_MASK])
        slots = slots[np.argsort(keys[slots])]  # searching in order spares the cache
        ranks = np.searchsorted(self._keys[:-1], keys[slots])
        found = self._keys[ranks] == keys[slots]
        slots, ranks = slots[found], ranks[found] << 32
        starts, ends = (
            np.searchsorted(self._ranks, ranks | np.searchsorted(self._times, times[slots] + delay))
            for delay in (0, _SOON)
        )
        return slots, starts, ends
