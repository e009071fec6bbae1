"""A propensity is the frequency of its item in its slot, given the slots above."""

import shutil
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest

from palate.evaluation.simulation.installation import Event, Installation
from palate.records import SECOND
from palate.storage.served import read_served
from tests.conftest import END
from tests.server import Server, ids

NOW = (END + 60) * SECOND
SETTINGS = """
[feeds.home]
served_hold_back_hours = 0

[feeds.strict]
served_hold_back_hours = 0
explore_after = 1
explore_every = 2
author_spacing = 3
category_spacing = 1
duplicate_similarity = 0.9
swap_rate = 0.2

[feeds.warm]
served_hold_back_hours = 0
explore_after = 2
candidates = 20
category_spacing = 1
temperature = 0.5

[feeds.trending]
served_hold_back_hours = 0

[feeds.different]
served_hold_back_hours = 0
"""


@pytest.fixture(scope="module")
def drawn(trained, tmp_path_factory):
    """Draws pages from one unchanging state, and reads them back from the served log."""
    data = shutil.copytree(trained, tmp_path_factory.mktemp("drawn") / "data")
    (data / "palate.toml").write_text(SETTINGS)
    with Installation(data, NOW, 0) as palate:
        palate.record([Event("user-3", f"item-{n}", "dislike", NOW) for n in range(3)], NOW)
        palate.tick(NOW + 5 * SECOND)

        def draw(user, feed, size, count):
            made = {palate.feed(user, NOW + 9 * SECOND, size, feed).feed_id for _ in range(count)}
            return [page for page in read_served(data) if page.feed_id in made]

        yield draw


@pytest.mark.parametrize(
    ("user", "feed", "size"),
    [
        ("user-3", "home", 17),
        ("", "home", 6),
        ("user-3", "strict", 5),
        ("user-5", "warm", 4),
        ("", "trending", 3),
        ("user-3", "different", 2),
    ],
)
def test_propensities_equal_frequencies(drawn, user, feed, size):
    after, stated = defaultdict(Counter), {}
    for page in drawn(user, feed, size, 5000):
        items = np.frombuffer(page.items, "i8").tolist()
        for slot, chance in enumerate(np.frombuffer(page.propensities, "f4").tolist()):
            above = tuple(items[:slot]), page.swaps[:slot]
            after[above][items[slot]] += 1
            assert stated.setdefault((above, items[slot]), chance) == pytest.approx(chance)
    errors = []
    for above, counts in after.items():
        chances = np.array([stated[above, item] for item in counts])
        assert chances.sum() < 1.0001
        if (draws := counts.total()) * chances.min() >= 10:
            assert chances.sum() > 0.97
        # Only where an item is expected often enough for a normal law to hold.
        testable = (draws * chances >= 15) & (draws * (1 - chances) >= 15)
        gaps = np.array(list(counts.values())) - draws * chances
        errors += (gaps[testable] / np.sqrt(draws * chances * (1 - chances))[testable]).tolist()
    assert len(errors) > 25 and np.abs(errors).max() < 4.5 and np.std(errors) < 1.3


def test_exploring_slots_stay_out_of_the_top_and_follow_the_scroll(served):
    pages = served.scroll("user-8", 7, feed="default")
    items = [item for _ in range(5) for item in next(pages).items]
    assert [slot for slot, item in enumerate(items) if item.source == "explore"] == [
        10,
        16,
        22,
        28,
        34,
    ]
    assert all(0 < item.propensity < 1 for item in items if item.source == "explore")
    stranger = served.page("", 10, feed="default").items
    assert [slot for slot, item in enumerate(stranger) if item.source == "bandit"] == [2, 5, 8]
    assert {item.source for item in served.page("user-9", feed="trending").items} == {"bandit"}


def test_exploring_leans_toward_the_users_tastes(served, world):
    hits = [
        world.topic_of(item.item_id) in world.tastes_of(user)
        for user in (f"user-{number}" for number in range(100, 160))
        for item in served.page(user, 40, feed="default").items
        if item.source == "explore"
    ]
    assert len(hits) > 250 and np.mean(hits) > 0.4  # a user likes about two topics in twelve


def test_something_completely_different_avoids_the_users_tastes(served, world):
    hits = [
        world.topic_of(item.item_id) == world.tastes_of(user)[0]
        for user in (f"user-{number}" for number in range(200, 260))
        for item in served.page(user, 10, feed="different").items
    ]
    assert len(hits) == 600 and np.mean(hits) < 0.03  # at random, a twelfth


def test_what_is_different_does_not_depend_on_what_else_is_allowed(data, world):
    (data / "palate.toml").write_text("[feeds.different]\nauthor_spacing = 0")
    with Server(data) as server:
        server.settle()
        whole = set(server.everything("user-12", 10, feed="different"))
        assert whole == set(server.feed("user-12", 200, feed="different"))
        assert 50 < len(whole) <= 129
        for topic in world.topic_names:
            asked = {"feed": "different", "filter": {"category": {"equals": topic}}}
            expected = {item for item in whole if world.topic_of(item) == topic}
            assert set(server.feed("user-12", 200, **asked)) == expected


@pytest.mark.parametrize("feed", ["drawn", "trending", "different"])
def test_drawn_items_obey_every_rule(data, world, feed):
    spaced = "author_spacing = 2\nserved_hold_back_hours = 0\n"
    (data / "palate.toml").write_text(
        f"[feeds.drawn]\nexplore_after = 0\nexplore_every = 1\n{spaced}"
        f"[feeds.trending]\n{spaced}[feeds.different]\n{spaced}"
    )
    topics, authors = world.topic_names[:8], [f"author-{number}" for number in range(30)]
    with Server(data) as server:
        server.settle()
        server.relate("user-1", "block", *authors)
        seen, engaged, hidden, excluded = (
            ids(page.items)
            for page, _ in zip(server.scroll("user-1", 3, feed=feed), range(4), strict=False)
        )
        server.act("user-1", "impression", *seen)
        server.act("user-1", "click", *engaged)
        server.delete(*hidden)
        asked = {"filter": {"category": {"one_of": topics}}, "exclude_item_ids": excluded}
        pages = [server.page("user-1", 10, feed=feed, **asked) for _ in range(60)]
    drawn = [item for page in pages for item in page.items if item.propensity < 0.98]
    assert len(drawn) > 120  # the ranker fills the slots that no arm may have
    for shown in (ids(page.items) for page in pages):
        writers = [world.items.author[int(item.removeprefix("item-"))] for item in shown]
        assert len(set(shown) - {*seen, *engaged, *hidden, *excluded}) == len(shown) == 10
        assert set(map(world.topic_of, shown)) <= set(topics) and min(writers) >= 30
        assert all(first != second for first, second in pairwise(writers))
