"""What is kept of a served page. These types are a stored format: see docs/storage.md."""

from msgspec import Struct

from palate.config import FeedSettings
from palate.filtering import Filter


class ServedPage(Struct, array_like=True, gc=False):
    """One answered GetFeed. The packed columns have one entry for each slot."""

    feed_id: str
    time: int
    user_id: str
    feed: str
    bundle: str
    seed: int
    items: bytes  # int64 keys
    sources: bytes  # uint8 places in config.SOURCES
    propensities: bytes  # float32
    slot: int = 0  # how many items the scroll had had
    swaps: bytes = b""  # uint8: 1 where the item could have been swapped with the next, 2 if it was
    experiment: str = ""
    arm: int = 0


class Choice(Struct, array_like=True):
    """The candidates that a page was picked from."""

    keys: bytes
    scores: bytes  # float32, after dislikes and boosts
    pinned: int  # so many at the start
    searched: tuple[int, int]  # the span that came from the search source


class Trace(Struct):
    """What it takes to ask for a page again, and to work out how likely any other was."""

    feed: FeedSettings
    size: int
    filter: Filter | None
    earlier: bytes  # keys, as are the next two
    blocked: bytes  # by the request and by its scroll
    held: bytes
    choice: Choice


class Sample(Struct, array_like=True):
    page: ServedPage
    features: bytes  # a float32 row for each slot
    trace: Trace | None = None
