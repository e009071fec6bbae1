"""The sizes and habits of a generated world."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DAY_SECONDS = 86_400

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Shape:
    items: int
    users: int
    events: int  # impressions included; fewer come out if users run out of items to engage with
    days: int = 60
    topics: int = 12
    subtopics: int = 4  # in each topic
    authors: int = 120
    titled: bool = True  # the word lists cover 12 topics of 4 sub-topics
    dimensions: int = 0  # of the items' vectors; 0 gives none
    zipf_exponent: float = 0.9  # of appeal; counts come out flatter, as nobody repeats an item
    half_life_days: float | None = None  # of an item's appeal; None keeps it for ever
    new_item_share: float = 0.3  # created after the first day begins
    newcomer_share: float = 0.1  # users who first appear late
    newcomers_from: float = 0.9  # the share of the days that passes before the first of them
    impressions: int = 0  # before each engagement: of its item, then of items passed over

    @property
    def seconds(self) -> int:
        return self.days * DAY_SECONDS


DEMO = Shape(items=1_500, users=600, events=30_000)
