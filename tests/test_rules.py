"""Named feeds, their rules, relations and actions."""

from itertools import pairwise

import numpy as np
import pytest

from palate._ext.rules import Rules
from palate._ext.sampling import Picker
from tests.random_state import RandomState
from tests.server import Server, eventually, ids


@pytest.fixture(scope="module")
def posts(tmp_path_factory):
    """Five posts from each of four authors, on two workers."""
    with Server(tmp_path_factory.mktemp("posts"), 2) as server:
        server.upsert(
            *(
                {"item_id": f"{author}-{n}", "author_id": author, "created": {"seconds": 10**9 + n}}
                for author in ("ann", "bob", "cat", "dan")
                for n in range(5)
            )
        )
        yield server


def authors(items):
    return {item.partition("-")[0] for item in items}


def test_subscriptions_and_recommendations_split_the_catalogue(posts):
    writer, reader = posts.clients()
    assert reader.feed("eve", feed="subscriptions") == []
    writer.relate("eve", "follow", "ann", "nobody")
    writer.relate("bob", "friend", "eve")
    writer.act("eve", "impression", "ann-4")
    writer.upsert({"item_id": "ann-new", "author_id": "ann"})
    followed = reader.everything("eve", 3, feed="subscriptions")
    assert len(followed) == 10 and authors(followed) == {"ann", "bob"} and "ann-4" not in followed
    assert authors(reader.everything("eve", 3, feed="recommendations")) == {"cat", "dan"}
    assert len(reader.everything("eve", 3)) == 20
    writer.upsert({"item_id": "ann-new", "author_id": "dan"})
    writer.relate("eve", "friend", "bob", remove=True)
    assert sorted(reader.feed("eve", feed="subscriptions")) == [f"ann-{n}" for n in range(4)]
    writer.delete("ann-new")


def test_own_blocked_and_muted_posts_are_never_shown(posts):
    writer, reader = posts.clients()
    writer.relate("ann", "follow", "bob", "cat")
    writer.relate("ann", "block", "bob")
    writer.relate("ann", "mute", "cat")
    catalogue = reader.feed("", 100)
    assert (
        authors(reader.feed("ann", 100)) == authors(ids(reader.rank("ann", catalogue))) == {"dan"}
    )
    assert authors(item for row in reader.rows("ann") for item in ids(row.items)) == {"dan"}
    assert reader.feed("ann", feed="subscriptions") == []
    assert authors(reader.feed("bob", 100)) == {"cat", "dan"}
    assert "ann" in authors(reader.feed("cat", 100))
    writer.relate("ann", "mute", "cat", remove=True)
    assert authors(reader.feed("ann", feed="subscriptions")) == {"cat"}


def test_spacing_holds_across_pages_when_one_author_dominates(empty):
    empty.configure("[feeds.home]\nauthor_spacing = 3\n[feeds.kinds]\ncategory_spacing = 1\n")
    loud = [{"item_id": f"loud-{n}", "author_id": "loud", "categories": ["a"]} for n in range(3000)]
    quiet = [{"item_id": f"{n}-0", "author_id": str(n), "categories": ["b"]} for n in range(200)]
    empty.upsert(*loud)
    empty.upsert(*(item | {"created": {"seconds": 1}} for item in quiet))
    empty.act("crowd", "like", *(item["item_id"] for item in loud))
    empty.act("fan", "like", "loud-0")
    empty.settle()
    for feed, gap in (("home", 4), ("kinds", 2)):
        pages = zip(range(20), empty.scroll("fan", 7, feed=feed), strict=False)
        shown = [item for _, page in pages for item in ids(page.items)]
        slots = [slot for slot, item in enumerate(shown) if item.startswith("loud")]
        assert len(shown) == 140 and len(slots) > 30 and min(np.diff(slots)) == gap


def test_boosts_pins_filters_and_quotas_of_a_named_feed(data, world):
    topic = world.topic_names[2]
    settings = f"""
        [feeds.boosted]
        newcomer_every = 0
        boosts = [
            {{ filter.category.equals = "{topic}", times = 1e9 }},
            {{ filter.attribute = {{ name = "none has it", equals = "x" }}, times = 2 }},
        ]
        [feeds.pinned]
        pinned = ["item-9", "unknown", "item-3", "item-5"]
        [feeds.narrow]
        filter.none_of = [{{ category.equals = "{topic}" }}]
        [feeds.hot]
        explore_every = 0
        [feeds.hot.sources]
        thumbs = 0
        covisitation = 0
        short_term = 0
        long_term = 0
        als = 0
        fresh = 0
        group = 0
    """
    with Server(data, 2) as server:
        server.configure(settings)
        for number, client in enumerate(server.clients()):
            assert set(map(world.topic_of, client.feed("", 10, feed="boosted"))) == {topic}
            assert topic not in map(world.topic_of, client.everything("", feed="narrow"))
            assert {i.source for i in client.page("user-1", feed="hot").items} == {"trending"}
            client.act(user := f"pins-{number}", "click", "item-3")
            for _ in range(2):
                shown = client.everything(user, feed="pinned")
                assert shown[:2] == ["item-9", "item-5"] and len(set(shown)) == len(shown) == 1999


def test_near_duplicates_are_kept_apart(data, world):
    with Server(data) as server:
        server.configure(
            "[feeds.once]\nduplicate_similarity = 0.99\n[feeds.home]\nauthor_spacing = 0"
        )
        server.upsert(*({"item_id": f"copy-{n}", "vector": world.vectors[5]} for n in range(9)))
        server.settle()
        for feed, expected in (("once", 1), ("home", 8)):
            server.act(feed, "like", "copy-0")
            pages = zip(range(2), server.scroll(feed, 30, feed=feed), strict=False)
            assert sum("copy" in item for _, page in pages for item in ids(page.items)) == expected


def test_a_bad_settings_file_is_refused_and_the_old_one_stays(empty):
    empty.upsert("a", "b")
    empty.configure('[actions]\nbuy = 4\n[feeds.pins]\npinned = ["a"]\n')
    (empty.data / "palate.toml").write_text(
        '[feeds.pins]\nfilter.any_of = [{ catgory.equals = "a" }]'
    )
    assert "did you mean feeds.pins.filter.any_of.category" in eventually(
        lambda: empty.status().settings_error
    )
    assert empty.feed(feed="pins") == ["a", "b"] and empty.act("ann", "buy", "a").recorded == 1
    empty.configure('[feeds.pins]\npinned = ["b"]\n')
    assert empty.feed(feed="pins") == ["b", "a"] and not empty.status().settings_error


def topic_share(client, world, user, item):
    return np.mean([world.topic_of(other) == world.topic_of(item) for other in client.feed(user)])


def test_a_dislike_pushes_similar_items_down(served):
    item = served.feed("sour")[0]
    similar = served.similar(item, 10)
    before = {i.item_id: i.score for i in served.rank("sour", similar)}
    served.act("sour", "dislike", item)
    assert all(i.score < before[i.item_id] for i in served.rank("sour", similar))


def test_watch_time_and_action_weights_count(served, world):
    first, second = (f"item-{np.flatnonzero(world.items.topic == t)[0]}" for t in (0, 5))
    for user, seconds in (("skipper", 1), ("watcher", 600)):
        served.act(user, "watch", first, value=60)
        served.act(user, "watch", second, value=seconds)
        assert second not in served.everything(user)
    shares = [topic_share(served, world, user, second) for user in ("skipper", "watcher")]
    assert shares[0] + 0.3 < shares[1]
    for user, action in (("clicker", "click"), ("sharer", "share")):
        served.act(user, action, first)
        served.act(user, "click", second)
    assert topic_share(served, world, "clicker", first) < topic_share(
        served, world, "sharer", first
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_picker_takes_the_best_candidate_that_keeps_the_spacing(seed):
    state = RandomState(0)
    rng, spacing = np.random.default_rng(seed), seed % 3 + 1
    rows = rng.permutation(state.count)[:300].astype(np.int32)
    scores, writers = rng.standard_normal(300).astype("f4"), state.columns.items["author"][rows]
    scores += 5 * (writers == writers.max())
    rules, picker = Rules(state.viewer, rows), Picker(300)
    for temperature in (0, 0.7):
        rules.start(300, scores, 0, spacing, 0, 0, b"")
        places = picker.places[: picker.pick(scores, 300, 100, temperature, seed, rules)]
        for slot, place in enumerate(places):
            allowed = ~np.isin(writers, writers[places[:slot][-spacing:]]) | (writers == 0)
            allowed[places[:slot]] = False
            assert allowed[place]
            if temperature:
                weights = np.exp(scores / temperature) * allowed
                assert picker.propensities[slot] == pytest.approx(
                    weights[place] / weights.sum(), 1e-3
                )
            else:
                assert scores[place] == scores[allowed].max()


def test_by_default_no_author_has_two_slots_in_a_row(served, world):
    shown = served.feed("user-4", 200, feed="default")
    writers = [world.items.author[int(item.removeprefix("item-"))] for item in shown]
    assert all(first != second for first, second in pairwise(writers))


def test_a_new_item_gets_a_slot_before_anyone_has_liked_it(data, world):
    with Server(data) as server:
        server.act("crowd", "click", "item-1")
        server.upsert(*({"item_id": f"new-{n}", "vector": world.vectors[n]} for n in range(40)))
        server.settle()
        shown = []
        for number in range(400):  # the other new items, which suit users better, go first
            shown += (feed := server.feed(user := f"user-{number}", 40, feed="default"))
            server.act(user, "impression", *feed)
            if number % 100 == 99:
                server.settle()
    assert len({item for item in shown if item.startswith("new-")}) > 20


def test_relations_are_independent_and_follow_merges_and_erasures(posts):
    posts.relate("fay", "follow", "cat")
    posts.relate("fay", "friend", "cat")
    posts.relate("fay", "friend", "cat", remove=True)
    assert authors(posts.feed("fay", feed="subscriptions")) == {"cat"}
    posts.relate("visitor", "block", "fay")
    posts.relate("gus", "block", "visitor")
    posts.merge("visitor", "dan")
    assert "dan" not in authors(posts.feed("fay", 100) + posts.feed("gus", 100))
    posts.erase("dan")
    assert "dan" in authors(posts.feed("fay", 100)) - authors(posts.feed("gus", 100))
    posts.act("hal", "click", "cat-1")
    posts.relate("hal", "block", "cat")
    assert "cat-1" not in [row.subject for row in posts.rows("hal", row_size=1)]


def test_a_watch_reported_last_cancels_no_like_and_no_dislike(empty):
    empty.upsert(*({"item_id": name, "categories": ["x"]} for name in ("video", "similar")))

    def score(*actions):
        for action, value in actions:
            empty.act(str(actions), action, "video", value=value)
        return empty.rank(str(actions), ["similar"])[0].score

    like, dislike, skip, watch = ("like", 0), ("dislike", 0), ("watch", 2), ("watch", 900)
    assert score(dislike) == pytest.approx(score(dislike, watch), abs=0.01)
    assert score(like) == pytest.approx(score(like, skip), abs=0.01)
    assert score(like) == pytest.approx(score(dislike, like), abs=0.01)
    assert score(like, dislike) + 1 < score(skip) < score(like) - 1


def test_a_feed_without_fill_ends_only_when_its_sources_do(empty):
    empty.configure("[feeds.new]\nfill = false\ncandidates = 10\n")
    empty.upsert(*map(str, range(100)))
    assert [len(page.items) for page in empty.scroll(size=30, feed="new")] == [30, 30, 30, 10]


def test_wide_spacing_holds_when_several_authors_dominate(empty):
    empty.configure("[feeds.home]\nauthor_spacing = 5\n")
    loud = [f"loud{n % 4}-{n}" for n in range(1200)]
    for names in (loud, [f"{n}-0" for n in range(300)]):
        empty.upsert(*({"item_id": name, "author_id": name.partition("-")[0]} for name in names))
    empty.act("crowd", "like", *loud)
    empty.settle()
    shown = [
        item for _, page in zip(range(6), empty.scroll(), strict=False) for item in ids(page.items)
    ]
    assert all(len(authors(shown[slot : slot + 6])) == 6 for slot in range(115))
