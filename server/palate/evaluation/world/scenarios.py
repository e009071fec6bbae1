"""The named worlds of the simulation.

These numbers were fixed before any policy ran against them. Changing one to suit a policy voids
every comparison made here: add a world instead.
"""

from dataclasses import dataclass, replace

from palate.evaluation.world.shape import Shape


@dataclass(frozen=True)
class Habits:
    """How people read. An item that suits a user perfectly has a match of 1."""

    eagerness: float  # about the chance of engaging with a perfect match of median quality
    stray_match: float  # of an item outside all the user's tastes
    quality_spread: float  # the standard deviation of log quality
    quality_known: float  # the correlation of log quality with the appeal behind the history
    attention_decay: float  # an item on screen is examined with chance (position + 1) ** -this
    scroll_on: float  # the chance of going on to the next screenful
    screenful: int = 5
    row_share: float = 0.1  # of visits, which also look at a short row below the feed
    search_share: float = 0.08  # of visits, on which a neglected taste leads to a search
    weariness: float = 0.5  # the interest left in an item each time that it is passed over
    daily_swing: float = 0.7  # traffic moves this far either side of its mean


@dataclass(frozen=True)
class Crowds:
    """Bursts of strangers who all want one obscure item."""

    count: int = 2
    strangers: int = 600  # in each
    minutes: float = 15  # by which nine in ten have come
    outside_share: float = 0.15  # reach the item by a link, before they see a feed
    eagerness: float = 0.6  # the chance of engaging with the item on examining it


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    shape: Shape  # covers the history and the simulated days; only the history's events are used
    history_days: int
    visits: int  # besides the crowds'
    habits: Habits
    crowds: Crowds = Crowds()
    retrainings: int = 3  # evenly spaced, after the training on the history

    @property
    def days(self) -> int:
        """Those that are simulated."""
        return self.shape.days - self.history_days

    def scaled(self, factor: float) -> "Scenario":
        """The same habits, with more or fewer of everything that can be counted."""

        def times(count: int) -> int:
            return max(round(count * factor), 1)

        shape = self.shape
        return replace(
            self,
            shape=replace(
                shape,
                items=times(shape.items),
                users=times(shape.users),
                events=times(shape.events),
                authors=times(shape.authors),
            ),
            visits=times(self.visits),
            crowds=replace(self.crowds, strangers=times(self.crowds.strangers)),
        )


LIBRARY = Scenario(
    name="library",
    summary="A stable catalogue of films or books, with strong tastes and a few new titles.",
    shape=Shape(
        items=8_000,
        users=2_500,
        events=24_000,
        days=24,
        authors=800,
        dimensions=32,
        new_item_share=0.1,
        newcomer_share=0.2,
        newcomers_from=0.5,
    ),
    history_days=12,
    visits=12_000,
    habits=Habits(
        eagerness=0.11,
        stray_match=0.08,
        quality_spread=0.7,
        quality_known=0.5,
        attention_decay=0.4,
        scroll_on=0.72,
    ),
)

NEWS = Scenario(
    name="news",
    summary="A phone app with one feed, whose stories lose half their appeal in a day and a half.",
    shape=Shape(
        items=9_000,
        users=2_000,
        events=30_000,
        days=12,
        authors=300,
        dimensions=32,
        half_life_days=1.5,
        new_item_share=0.8,
        newcomer_share=0.3,
        newcomers_from=1 / 3,
    ),
    history_days=4,
    visits=12_000,
    habits=Habits(
        eagerness=0.18,
        stray_match=0.2,
        quality_spread=0.6,
        quality_known=0.6,
        attention_decay=0.3,
        scroll_on=0.7,
        screenful=4,
        row_share=0,
        search_share=0.04,
    ),
    crowds=Crowds(count=3),
)

LONG_TAIL = Scenario(
    name="long-tail",
    summary="A market of many little-known items, with rare visitors and weak tastes.",
    shape=Shape(
        items=16_000,
        users=6_000,
        events=20_000,
        days=24,
        authors=4_000,
        dimensions=32,
        zipf_exponent=0.7,
        new_item_share=0.2,
        newcomer_share=0.3,
        newcomers_from=0.5,
    ),
    history_days=12,
    visits=12_000,
    habits=Habits(
        eagerness=0.055,
        stray_match=0.4,
        quality_spread=0.8,
        quality_known=0.3,
        attention_decay=0.5,
        scroll_on=0.75,
        search_share=0.15,
    ),
)

SCENARIOS = {scenario.name: scenario for scenario in (LIBRARY, NEWS, LONG_TAIL)}
