"""A server that starts from nothing."""

import numpy as np

from palate.ingest.importer import import_files
from palate.records import key_of
from palate.state.profiles import ENTRY
from palate.storage.opening import open_store
from tests.server import STEADY, eventually

ODD_IDS = ["007", "7", "7.0", "A", "a", "NA", "null", "a/b:c", "日本", 'x,"y"', " ", "é" * 256]


def test_an_empty_server_answers(empty):
    assert empty.feed("anyone") == []


def test_ids_come_back_byte_for_byte(empty):
    empty.upsert(*({"item_id": item, "title": "𝄞" * 300} for item in ODD_IDS))
    page = empty.page("anyone", 500, explain=True)
    assert sorted(item.item_id for item in page.items) == sorted(ODD_IDS)
    assert {item.title for item in page.items} == {"𝄞" * 200}


def test_with_no_items_the_events_are_the_catalogue(empty):
    for number in range(5):
        empty.act(f"user-{number}", "click", *(f"item-{n}" for n in range(number + 1)))
    empty.configure(f"[feeds.home]\n{STEADY}")
    empty.settle()
    assert empty.feed() == [f"item-{number}" for number in range(5)]
    assert empty.feed("user-2") == ["item-3", "item-4"]


def test_an_event_on_an_unknown_item_counts_once_the_item_arrives(empty):
    empty.configure(f"[feeds.home]\n{STEADY}")
    empty.upsert(*(f"item-{number}" for number in range(30)))
    empty.act("early", "like", "late")
    empty.settle()
    assert "late" not in empty.feed("", 100)
    empty.upsert("late")
    assert empty.feed()[0] == "late" and "late" not in empty.feed("early", 100)


def test_likes_and_categories_personalise_without_training(empty):
    empty.configure(f"[feeds.home]\n{STEADY}")
    empty.upsert(*({"item_id": f"{c}-{n}", "categories": [c, c]} for c in "abc" for n in range(6)))
    empty.act("fan", "like", "b-0")
    assert {item[0] for item in empty.feed("fan", 5)} == {"b"}
    assert sorted(empty.similar("c-0")) == [f"c-{number}" for number in range(1, 6)]


def test_a_retry_counts_once_and_two_plays_twice(empty):
    play = {"user_id": "u", "item_id": "song", "action": "watch"}
    batch = [play | {"event_id": name} for name in ("1", "2", "1")]
    first, retry = empty.record(*batch), empty.record(*batch)
    assert (first.recorded, first.repeats, retry.recorded, retry.repeats) == (2, 1, 0, 3)
    assert len(np.frombuffer(open_store(empty.data).profile(key_of("u")).history, ENTRY)) == 2


def test_what_is_trending_now_beats_what_was(empty):
    empty.configure(f"[feeds.home]\n{STEADY}")
    for user in range(30):
        empty.act(f"then-{user}", "click", "old", event_time={"seconds": 1_600_000_000})
    for day in range(1, 40):
        when = {"seconds": 1_600_000_000 + day * 86400}
        empty.act(f"between-{day}", "impression", "old", event_time=when)
    for user in range(8):
        empty.act(f"now-{user}", "click", "new")
    empty.settle()
    assert empty.feed() == ["new", "old"]


def test_the_catalogue_grows_while_it_serves(empty):
    for batch in range(4):
        empty.upsert(*({"item_id": f"{batch}-{n}", "title": "t" * 150} for n in range(5000)))
        assert len(empty.feed("anyone", 500)) == 500
    empty.delete(*(f"{batch}-{n}" for batch in (0, 1) for n in range(5000)))
    empty.delete(*(f"{batch}-{n}" for batch in (2, 3) for n in range(1, 5000)))
    assert sorted(empty.feed()) == ["2-0", "3-0"]
    eventually(lambda: len(list((empty.data / "live").glob("[0-9]*"))) == 1)


def test_long_ids_outgrow_the_catalogue_more_than_once(empty):
    for batch in range(4):
        empty.act("reader", "click", *(f"{batch}-{n}-{'x' * 300}" for n in range(3000)))
        empty.delete("nothing")
    assert len(empty.everything()) == 12_000


def test_a_few_upserts_do_not_end_a_catalogue_of_events(empty):
    empty.act("ann", "click", "a", "b", "c", "d")
    empty.upsert({"item_id": "a", "hidden": True})
    empty.upsert("a", "e")
    empty.act("ann", "click", "f")
    empty.settle()
    assert sorted(empty.feed()) == list("abcdef")


def test_a_file_shows_a_taken_down_item_again_only_if_it_says_so(empty, tmp_path):
    def imported(text):
        (tmp_path / "items.csv").write_text(text)
        import_files(empty.data, items=tmp_path / "items.csv")
        empty.settle()
        return sorted(empty.feed())

    assert imported("item_id\na\nb\nc\n") == ["a", "b", "c"]
    empty.delete("a")
    empty.upsert({"item_id": "b", "hidden": True})
    assert imported("item_id\na\nb\nc\n") == ["c"]
    assert imported("item_id,hidden\na,no\nb,no\nc,yes\n") == ["a", "b"]
