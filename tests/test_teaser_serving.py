"""Teasers on pages: off by default, void after an edit, and picked by their clicks."""

from collections import Counter

import numpy as np
import pytest

from palate.config import Settings, parse_settings
from palate.feed.teasers import TeaserPicker
from palate.ingest.calls import events_record
from palate.records import Deletions, Item, Items, ItemTeasers, Teasers, keys_of, wall_clock
from palate.state.counters import ActionWeights
from palate.state.teasers import TeaserBoard, source_of, teaser_id_of, title_id_of
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.training.teasers.run import history_of
from palate.v1.data_pb2 import RecordEventsRequest
from palate.v1.feed_pb2 import Teaser
from tests.server import Server

ON = "[feeds.home]\nteasers = true\nserved_hold_back_hours = 0\n[feeds.plain]\n"
KETTLE = Item("kettle", "A kettle", "It boils water.")
TEXTS = ["Water, boiled", "What boils water"]
ALL = {KETTLE.title, *TEXTS}


def teasers_for(item, texts=TEXTS):
    return Teasers([ItemTeasers(item.item_id, source_of(item), texts)])


def event(user, action, text):
    named = title_id_of(source_of(KETTLE)) if text == KETTLE.title else teaser_id_of(text)
    return {"user_id": user, "item_id": "kettle", "teaser_id": named, "action": action}


class Folder:
    """A log with its board and a picker, and no server."""

    def __init__(self, data):
        self.data, self.store, self.picker = data, open_store(data, False), TeaserPicker(data)
        self.settings = parse_settings(ON.encode(), data)
        self.restart()

    def restart(self):
        self.board = TeaserBoard(self.data, self.store)

    def log(self, *records):
        for record in records:
            write(self.store, record)
        while self.board.fold(self.settings, ActionWeights(self.settings)):
            pass

    def react(self, *events):
        request = RecordEventsRequest(events=events)
        self.log(events_record(request, self.settings.actions, wall_clock()))

    def picks(self, users=300):
        keys = keys_of(["kettle"]).tobytes()
        picked = (self.picker.pick(keys, user)[0] for user in range(1, users + 1))
        return Counter(Teaser.FromString(each).text for each in picked if each)


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path)
    folder.log(Items([KETTLE]), teasers_for(KETTLE))
    return folder


def test_a_server_serves_none_by_default_and_then_learns_which_is_clicked(tmp_path):
    def teaser(user, **fields):
        return {i.item_id: i.teaser for i in server.page(user, **fields).items}["kettle"]

    with Server(tmp_path) as server:
        server.upsert({"item_id": "kettle", "title": KETTLE.title, "text": KETTLE.text}, "bare")
        write(open_store(tmp_path), teasers_for(KETTLE))
        server.upsert("another")
        server.settle()
        assert not any(item.HasField("teaser") for item in server.page("early").items)
        assert not list(tmp_path.glob("live/teasers*"))

        server.configure(ON)
        server.settle()
        assert [i.item_id for i in server.page().items if i.HasField("teaser")] == ["kettle"]
        assert not teaser("other", feed="plain").text
        first = {i.item_id: i for i in server.rows("browser", explain=True)[0].items}["kettle"]
        assert first.teaser.text in ALL and first.reason.text
        assert len({teaser("steady").text for _ in range(10)}) == 1
        rounds = []
        for visit in range(5):
            met = {f"{visit}-{n}": teaser(f"{visit}-{n}") for n in range(40)}
            assert all(each.generated == (each.text != KETTLE.title) for each in met.values())
            rounds.append(Counter(each.text for each in met.values()))
            for place, (user, each) in enumerate(met.items()):
                clicks = place % (2 if each.text == TEXTS[1] else 20) == 0
                for action in ["impression", "click"][: 1 + clicks]:
                    server.act(user, action, "kettle", teaser_id=each.teaser_id)
            server.delete("nothing")
            server.settle()
        assert set(rounds[0]) == ALL and rounds[-1][TEXTS[1]] >= 32

    with Server(tmp_path) as server:
        server.settle()
        assert sum(teaser(f"later-{n}").text == TEXTS[1] for n in range(40)) >= 32
        server.upsert({"item_id": "kettle", "title": KETTLE.title, "text": "It is recalled."})
        server.settle()
        assert not teaser("last").text


def test_picks_follow_the_chance_of_being_best(folder):
    counts = {KETTLE.title: (40, 4), TEXTS[0]: (6, 0), TEXTS[1]: (100, 14)}
    for text, (shown, clicks) in counts.items():
        folder.react(*(event(f"{n}", "impression", text) for n in range(shown)))
        folder.react(
            *(event(f"{n}", "like", text) for n in range(clicks)), event("0", "impression", text)
        )
    shown, clicks = np.array(list(counts.values())).T
    draws = np.random.default_rng(0).beta(1 + clicks, 1 + shown - clicks, (50_000, 3))
    picks = folder.picks(4000)
    shares = [picks[text] / 4000 for text in counts]
    assert np.allclose(shares, np.bincount(draws.argmax(1)) / 50_000, atol=0.03)


def test_a_user_counts_once_however_often_they_click(folder):
    folder.react(event("keen", "click", TEXTS[0]), event("bored", "impression", TEXTS[1]))
    once = folder.picks()
    folder.restart()
    for action in ("impression", "click", "like"):
        folder.react(*[event("keen", action, TEXTS[0]), event("bored", "impression", TEXTS[1])] * 9)
    folder.react(event("lost", "click", "No such teaser"))
    assert folder.picks() == once
    assert history_of(folder.data, []).arm("kettle", TEXTS[0])[1:] == (1, 1)


@pytest.mark.parametrize(
    "records",
    [
        [Items([Item("kettle", "Another title", KETTLE.text)])],
        [Items([Item("kettle", KETTLE.title, "Other words.")]), teasers_for(KETTLE)],
        [Deletions(["kettle"]), Items([KETTLE])],
        [teasers_for(KETTLE, [])],
    ],
)
def test_what_voids_teasers(folder, records):
    folder.log(Items([Item("kettle", KETTLE.title, KETTLE.text, categories=("kitchen",))]))
    assert set(folder.picks()) == ALL
    folder.log(*records)
    assert not folder.picks(5) and not history_of(folder.data, []).teasers.get("kettle")


def test_a_compacted_log_may_give_the_words_last(tmp_path):
    folder = Folder(tmp_path)
    folder.log(Items([Item("kettle")]), teasers_for(KETTLE))
    folder.react(*(event(f"{n}", "click", KETTLE.title) for n in range(200)))
    folder.log(Items([KETTLE]))
    assert folder.picks()[KETTLE.title] > 280
    assert history_of(tmp_path, []).teasers == {"kettle": TEXTS}


def test_a_teaser_that_is_written_again_keeps_its_clicks(folder):
    folder.react(*(event(f"{n}", "click", TEXTS[0]) for n in range(200)))
    folder.log(teasers_for(KETTLE, [TEXTS[0], "A new one"]))
    assert folder.picks()[TEXTS[0]] > 280


def test_late_clicks_on_a_teaser_that_was_taken_back_do_not_make_it_certain(folder):
    folder.react(*(event(f"{n}", "impression", TEXTS[0]) for n in range(3)))
    folder.log(teasers_for(KETTLE, []), teasers_for(KETTLE))
    folder.react(*(event(f"{n}", "click", TEXTS[0]) for n in range(3)))
    assert set(folder.picks()) == ALL


def test_a_board_that_is_behind_works_in_slices_and_is_not_served(folder):
    assert not folder.board.fold(Settings(), ActionWeights(Settings()))
    assert not folder.picks(5)
    write(folder.store, Items([Item(f"{n}", "Many") for n in range(20_000)]))
    write(folder.store, teasers_for(KETTLE, TEXTS[:1]))
    for _ in range(2):
        folder.restart()
        assert folder.board.fold(folder.settings, ActionWeights(folder.settings))
        assert not folder.picks(5)
    folder.log()
    assert set(folder.picks()) == {KETTLE.title, TEXTS[0]}


def test_a_damaged_board_is_made_again(tmp_path):
    (tmp_path / "live").mkdir()
    (tmp_path / "live" / "teasers.db").write_bytes(b"not a database" * 400)
    assert TeaserPicker(tmp_path).pick(keys_of(["kettle"]).tobytes(), 0) == [b""]
    folder = Folder(tmp_path)
    folder.log(Items([KETTLE]), teasers_for(KETTLE))
    assert set(folder.picks()) == ALL
