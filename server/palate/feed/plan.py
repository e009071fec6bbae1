"""A feed's settings, in the form that the kernels take."""

from math import ceil, log

from msgspec import structs

from palate._ext.tables import DIFFERENT_DECK, NEWCOMERS_DECK, TRENDING_DECK
from palate.config import AUTHORS, FeedSettings
from palate.records import HOUR, keys_of

_FOREVER_HOURS = 1e9
# These take room that other sources leave.
_SHARING_ROOM = ("following", "again", "search", "thumbs", "sequence", "graph", "matching")
_LEADS = {"ranked": NEWCOMERS_DECK, "trending": TRENDING_DECK, "different": DIFFERENT_DECK}


class Plan:
    def __init__(self, feed: FeedSettings) -> None:
        self.feed = feed
        quotas = structs.asdict(feed.sources)
        wanted = sum(quota for name, quota in quotas.items() if name not in _SHARING_ROOM)
        share = min(feed.candidates / max(wanted, 1), 1)
        self.quotas = tuple(ceil(quota * share) for quota in quotas.values())
        self.lead = _LEADS[feed.draw]
        # A feed that keeps to its sources has nothing drawn from outside them.
        is_open = feed.draw == "ranked" and feed.fill and feed.authors != "followed"
        self.explore_every = feed.explore_every * is_open
        self.lead_every = feed.newcomer_every * is_open if feed.draw == "ranked" else 1
        self.authors = AUTHORS.index(feed.authors)
        self.pins = keys_of(feed.pinned).tobytes()
        self.boosts = [(boost.filter, log(boost.times)) for boost in feed.boosts]
        self.served_time = _duration(feed.served_hold_back_hours)
        self.seen_time = _duration(feed.seen_hold_back_hours)
        self.engaged_time = _duration(feed.engaged_hold_back_hours)

    def stretched(self, size: int) -> tuple[int, ...]:
        """Quotas with which any one source could fill a page and show that there is more."""
        return tuple(quota and max(quota, size + 1) for quota in self.quotas)

    def varied(self, size: int) -> tuple[int, int]:
        """The most candidates to take of one author and of one kind, when they crowd a page."""
        feed = self.feed
        author, category = (
            max(feed.candidates // (2 * spacing + 2), ceil(size / (spacing + 1))) if spacing else 0
            for spacing in (feed.author_spacing, feed.category_spacing)
        )
        return author, category


def _duration(hours: float) -> int:
    return int(min(hours, _FOREVER_HOURS) * HOUR)
