"""GetRows and RankItems."""

import numpy as np

from palate.storage.served import read_served
from palate.v1.feed_pb2 import RowKind
from tests.server import ids


def kinds(rows):
    return [RowKind.Name(row.kind).removeprefix("ROW_KIND_").lower() for row in rows]


def test_a_home_page_has_its_rows_and_no_item_twice(served, world):
    served.act("user-7", "watch", "item-50")
    rows = served.rows("user-7", row_count=8, exclude_item_ids=["item-51"])
    assert kinds(rows)[:5] == [
        "for_you",
        "because_you_watched",
        "trending",
        "category",
        "different",
    ]
    shown = [item for row in rows for item in ids(row.items)]
    assert len(rows) == 8 and len(set(shown) - {"item-50", "item-51"}) == len(shown) > 70
    assert (rows[1].subject, rows[1].title) == ("item-50", "Because you watched item-50")
    assert (
        np.mean([world.topic_of(i) == world.topic_of("item-50") for i in ids(rows[1].items)]) > 0.5
    )
    assert rows[3].subject in world.tastes_of("user-7")
    assert set(map(world.topic_of, ids(rows[3].items))) == {rows[3].subject}
    logged = {page.feed_id for page in read_served(served.data)}
    assert len({row.feed_id for row in rows} & logged) == 8


def test_a_stranger_gets_rows_within_a_filter(served, world):
    topics = world.topic_names[:6]
    rows = served.rows(row_size=4, filter={"category": {"one_of": topics}})
    assert kinds(rows)[:2] == ["for_you", "trending"]
    assert sorted(kinds(rows)[2:]) == ["category", "category", "different"]
    assert all(world.topic_of(item) in topics for row in rows for item in ids(row.items))


def test_an_item_taken_down_heads_no_row(served):
    served.act("viewer", "watch", "item-60", "item-61")
    served.delete("item-61")
    assert served.rows("viewer")[1].subject == "item-60"


def test_rank_items_orders_a_list_with_unknown_ids_last(served, world):
    own, other = (
        [f"item-{n}" for n in np.flatnonzero(world.items.topic == t)[100:106]] for t in (3, 8)
    )
    served.act("ranker", "like", *own[:3])
    served.delete(other[5])
    ranked = served.rank("ranker", ["what", *other, *own[2:], "else", own[3]])
    assert set(ids(ranked[:4])) == set(own[2:]) and set(ids(ranked[4:9])) == set(other[:5])
    assert [(item.item_id, item.source) for item in ranked[9:]] == [
        ("what", "unknown"),
        ("else", "unknown"),
    ]
    scores = [item.score for item in ranked]
    assert scores == sorted(scores, reverse=True) and not served.rank("ranker", [])
