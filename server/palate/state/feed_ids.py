"""A page's id says when and in what state it was served, so a late event is credited rightly."""

import re
from functools import lru_cache
from typing import NamedTuple

from palate.bundle.schema import GROUPS

KNOWN_USER, NEWCOMERS = 0, 1  # cohorts; a newcomer's is NEWCOMERS plus their group
_FEED_ID = re.compile(r"([0-9a-f]{14})[0-9a-f]{16}([0-9a-f]{8})([0-9a-f]{2})")


class Occasion(NamedTuple):
    time: int
    burst: int  # the second in which the burst began, or 0 when traffic was calm
    cohort: int


_UNKNOWN = Occasion(0, 0, KNOWN_USER)


def feed_id_of(time: int, seed: int, burst: int, cohort: int) -> str:
    return f"{time:014x}{seed:016x}{burst:08x}{cohort:02x}"


@lru_cache(maxsize=1024)
def occasion_of(feed_id: str) -> Occasion:
    """Its time is 0 for an id that Palate did not make."""
    if not (parts := _FEED_ID.fullmatch(feed_id)):
        return _UNKNOWN
    occasion = Occasion(*(int(part, 16) for part in parts.groups()))
    return occasion if occasion.cohort < NEWCOMERS + GROUPS else _UNKNOWN
