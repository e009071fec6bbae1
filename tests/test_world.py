import csv
from dataclasses import replace

import duckdb
import numpy as np
import pytest

from bench.workloads import NEWS, REFERENCE
from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import ACTIONS, DEMO, Shape, generate
from palate.evaluation.world.shape import DAY_SECONDS

END = 1_700_000_000
WITH_VECTORS = replace(REFERENCE, items=3_000, users=200, events=2_000, topics=8, subtopics=4)


@pytest.fixture(scope="module")
def demo():
    return generate(DEMO, 1, END)


@pytest.fixture(scope="module")
def news():
    return generate(NEWS, 1, END)


def test_the_seed_decides_the_world_and_the_end_only_shifts_it(demo):
    later = generate(DEMO, 1, END + 5)
    assert later.items.titles == demo.items.titles
    assert np.array_equal(later.events.item, demo.events.item)
    assert np.array_equal(later.events.time, demo.events.time + 5)
    assert not np.array_equal(generate(DEMO, 2, END).events.item, demo.events.item)


@pytest.mark.parametrize("name", ["demo", "news"])
def test_the_history_is_consistent(name, request):
    world = request.getfixturevalue(name)
    events = world.events
    assert len(events.time) == world.shape.events
    assert events.time[-1] == END >= world.items.created.max()
    assert (np.diff(events.time) >= 0).all()
    assert (events.time >= world.items.created[events.item]).all()
    assert (events.time >= world.users.joined[events.user]).all()
    assert len(np.unique(events.user)) == world.shape.users
    assert len(set(world.items.titles)) == world.shape.items


def test_users_mostly_keep_to_their_tastes(demo):
    pairs = zip(demo.events.user[::10], demo.events.item[::10], strict=True)
    hits = [demo.topic_of(f"item-{item}") in demo.tastes_of(f"user-{user}") for user, item in pairs]
    assert 0.75 < np.mean(hits) < 0.95


def test_a_visit_moves_between_similar_items(demo):
    order = np.argsort(demo.events.user, kind="stable")
    same_user = np.diff(demo.events.user[order]) == 0
    same_visit = np.diff(demo.events.time[order]) <= 900
    same_subtopic = np.diff(demo.items.subtopic[demo.events.item[order]]) == 0
    within = same_subtopic[same_user & same_visit].mean()
    assert within > 1.5 * same_subtopic[same_user & ~same_visit].mean()


def test_tastes_lean_with_age_and_gender(news):
    fans = [news.users.tastes[:, 0] == topic for topic in range(NEWS.topics)]
    assert np.ptp([news.users.age[fan].mean() for fan in fans]) > 10
    assert np.ptp([news.users.gender[fan].mean() for fan in fans]) > 0.3


def test_news_goes_stale_and_has_newcomers(news):
    events = news.events
    age_days = (events.time - news.items.created[events.item]) / DAY_SECONDS
    assert 2 < np.median(age_days) < 4.5
    assert np.mean(news.users.joined > END - 7 * DAY_SECONDS) > 0.25


def test_every_engagement_with_news_has_an_impression(news):
    pairs = news.events.user * NEWS.items + news.events.item
    shown = news.events.action == ACTIONS.index("impression")
    assert np.isin(pairs[~shown], pairs[shown]).all()


def test_a_tiny_catalogue_yields_the_events_it_can():
    world = generate(Shape(items=3, users=2, events=100), 1, END)
    assert 0 < len(world.events.time) <= 6


def test_titles_need_a_topic_in_the_word_lists():
    with pytest.raises(ValueError, match="titled=False"):
        generate(replace(DEMO, topics=13), 1)


def test_a_world_without_vectors_is_written_as_csv(demo, tmp_path):
    files = write_files(demo, tmp_path / "it's new")
    items, users, events = (list(csv.DictReader(f.read_text().splitlines())) for f in files)
    assert [item["title"] for item in items] == demo.items.titles
    assert all(i["categories"].split("|")[0] == demo.topic_of(i["item_id"]) for i in items)
    assert list(users[0]) == ["user_id", "age", "gender"]
    assert events[-1] == {
        "user_id": f"user-{demo.events.user[-1]}",
        "item_id": f"item-{demo.events.item[-1]}",
        "timestamp": str(END),
        "action": ACTIONS[demo.events.action[-1]],
    }


def test_vectors_follow_topics_and_are_written_as_parquet(tmp_path):
    world = generate(WITH_VECTORS, 1, END)
    table = duckdb.read_parquet(str(write_files(world, tmp_path).items))
    vectors = np.array([vector for (vector,) in table.select("vector").fetchall()], np.float32)
    assert np.array_equal(vectors, world.vectors)
    nearest = np.argsort(-vectors[:200] @ vectors.T)[:, 1]
    assert np.mean(world.items.topic[nearest] == world.items.topic[:200]) > 0.7
