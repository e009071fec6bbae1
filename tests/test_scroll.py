"""Endless scroll, with default rules, on one worker and across two."""

from itertools import cycle

import grpc
import numpy as np
import pytest

from palate._ext.recent import OVERHEAD, Ring
from palate.errors import InputError
from palate.feed.scrolls import MAX_SCROLL, TOKEN_LIFE, Scrolls
from palate.storage.opening import open_store
from palate.storage.scroll_memory import RingMemory
from tests.server import Server, ids


@pytest.fixture(params=[1, 2], ids=["one worker", "two workers"])
def turns(request, served):
    return cycle(served.clients()[: request.param])


@pytest.fixture
def user(request):
    return request.node.name


def everything(world):
    return sorted(f"item-{number}" for number in range(world.shape.items))


def test_a_scroll_shows_everything_once_in_full_pages(turns, user, world):
    shown, token = [], ""
    for number in range(100):
        page = next(turns).page(user, feed="default", page_token=token)
        items, token = ids(page.items), page.next_page_token
        assert len(items) == 20 and bool(token) == (number < 99) and not page.degraded
        assert len(token) < 800
        next(turns).act(user, "impression", *items[:15])
        next(turns).act(user, "like", items[number % 20])
        shown += items
    assert sorted(shown) == everything(world)


@pytest.mark.parametrize("size", [7, 499, 500])
def test_a_stranger_can_scroll_to_the_end(served, world, size):
    assert sorted(served.everything("", size, feed="default")) == everything(world)


def test_a_retried_token_repeats_nothing_and_loses_nothing(turns, user, world):
    shown, token = [], ""
    for _ in range(20):
        for _attempt in range(1 + bool(token)):
            page = next(turns).page(user, 100, feed="shuffled", page_token=token)
            assert not set(ids(page.items)) & set(shown)
        shown, token = shown + ids(page.items), page.next_page_token
    assert sorted(shown) == everything(world) and not token


def test_a_like_on_page_one_shapes_page_two(turns, user, world):
    first = next(turns).page(user, feed="default")
    liked = first.items[7].item_id

    def alike():
        second = next(turns).feed(user, feed="default", page_token=first.next_page_token)
        return sum(world.topic_of(item) == world.topic_of(liked) for item in second)

    before = alike()
    next(turns).act(user, "like", liked)
    assert alike() > before + 5


def test_a_refresh_gives_new_items(turns, user):
    pages = [next(turns).feed(user, feed="default") for _ in range(30)]
    assert len({item for page in pages for item in page}) == 600


def test_bad_tokens_are_refused(served):
    token = served.page("ann", feed="default").next_page_token
    flipped = token[:30] + "AB"[token[30] == "A"] + token[31:]
    attempts = [("bob", "default", token), ("", "default", token), ("ann", "home", token)]
    attempts += [
        ("ann", "default", bad) for bad in (flipped, token[:-4], token + "=", "é", "x" * 9999)
    ]
    for user, feed, bad in attempts:
        with pytest.raises(grpc.RpcError, match="page_token") as raised:
            served.page(user, feed=feed, page_token=bad)
        assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_scroll_outlasts_a_restart_and_items_taken_down(data, world):
    with Server(data) as server:
        first = server.page("ann", 300, feed="default")
        coming = server.feed("ann", 3, feed="default", page_token=first.next_page_token)
        server.delete(coming[0])
        server.upsert({"item_id": coming[1], "hidden": True})
        server.upsert({"item_id": coming[2], "expires": {"seconds": 1}})
        server.kill()
    with Server(data) as server:
        pages = list(server.scroll("ann", 300, first.next_page_token, feed="default"))
    assert [len(page.items) for page in pages] == [300] * 5 + [197]
    shown = [item for page in (first, *pages) for item in ids(page.items)]
    assert sorted(shown + coming) == everything(world)


def test_served_items_come_back_oldest_first_before_a_feed_runs_dry(empty):
    empty.upsert(*map(str, range(30)))
    first, second, third, fourth = (set(empty.feed("ann", 10)) for _ in range(4))
    assert len(first | second | third) == 30 and fourth == first
    assert len(empty.everything("ann", 4)) == 30


def test_served_seen_and_engaged_are_held_back_apart(empty):
    empty.configure(
        "[feeds.music]\nengaged_hold_back_hours = 24\nseen_hold_back_hours = 1\n"
        "[feeds.shop]\nengaged_hold_back_hours = 0\n"
    )
    empty.upsert("seen", "seen before", "played", "played before", "disliked", "new")
    long_ago = {"seconds": 1_700_000_000}
    empty.act("ann", "impression", "seen")
    empty.act("ann", "impression", "seen before", event_time=long_ago)
    empty.act("ann", "impression", "played")
    empty.act("ann", "click", "played")
    empty.act("ann", "click", "played before", event_time=long_ago)
    empty.act("ann", "dislike", "disliked", event_time=long_ago)
    assert set(empty.feed("ann")) == {"new", "seen before"}
    assert set(empty.feed("ann", feed="music")) == {"new", "seen before", "played before"}
    assert set(empty.feed("ann", feed="shop")) == {"new", "seen before", "played", "played before"}


@pytest.fixture
def scrolls(tmp_path):
    ring = Ring(bytearray(OVERHEAD + (4 << 20)))
    return Scrolls(RingMemory(open_store(tmp_path), ring), b"key")


def test_a_token_expires(scrolls):
    token = scrolls.advance(scrolls.open("", 1, "home", 5), 1, "home", 0, 5, bytes(8))
    assert scrolls.open(token, 1, "home", 5 + TOKEN_LIFE).length == 1
    with pytest.raises(InputError, match="expired"):
        scrolls.open(token, 1, "home", 6 + TOKEN_LIFE)


def test_a_long_scroll_stays_whole_while_other_traffic_wraps_the_ring(scrolls):
    token = ""
    keys = np.arange(1, MAX_SCROLL + 1)
    for now, page in enumerate(np.split(keys, 100)):
        _, scroll, shown, _ = scrolls.memory.recall(1, scrolls.open(token, 1, "home", now), 0, now)
        assert sorted(np.frombuffer(shown, "i8")) == keys[: 200 * now].tolist()
        token = scrolls.advance(scroll, 1, "home", 0, now, page.tobytes())
        for other in range(2, 100):
            scrolls.advance(
                scrolls.open("", other, "home", now), other, "home", 0, now, bytes(4000)
            )
    assert not token
