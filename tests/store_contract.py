"""What every back end must do. A subclass gives the fixture `store`, which is empty."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from palate.config import ACTION_WEIGHTS
from palate.errors import InputError
from palate.ingest.calls import events_record
from palate.records import (
    BLOCK,
    FOLLOW,
    RELATION,
    Deletions,
    Erasure,
    Item,
    Items,
    Media,
    Merge,
    Problems,
    Relations,
    Review,
    Reviews,
    User,
    Users,
    key_of,
)
from palate.state.folding import fold
from palate.state.profiles import ENTRY
from palate.state.writes import write
from palate.storage.embedded import EmbeddedStore
from palate.storage.locks import FolderBusyError
from palate.storage.marks import marked_items
from palate.storage.store import Profile
from palate.v1.data_pb2 import RecordEventsRequest

NOW = 1_700_000_000_000_000
NAMES = [f"u{number}" for number in range(12)]
USERS = [key_of(name) for name in NAMES]


def events(*entries, now=NOW):
    """Each is a user, an event id, and perhaps more fields."""
    listed = [
        {"user_id": user, "event_id": event, "item_id": f"i{event}", "action": "click"} | dict(more)
        for user, event, *more in entries
    ]
    return events_record(RecordEventsRequest(events=listed), ACTION_WEIGHTS, now)


def random_record(random, now):
    one, other = random.choice(USERS, 2, replace=False).tolist()
    match random.integers(10):
        case 0:
            return Merge(one, other, now)
        case 1:
            return Erasure(one, now)
        case 2:
            change = one, other, random.choice([FOLLOW, BLOCK]), random.random() < 0.3
            return Relations(np.array([change], RELATION).tobytes(), now)
        case 3:
            return Users([User(str(random.choice(NAMES)), int(random.integers(1, 99)))])
        case 4:
            return Reviews([Review(one, other, now, 4.0, "Fine.")])
    kinds = [("action", "click"), ("action", "impression"), ("query", "red boots")]
    entries = [
        (str(random.choice(NAMES)), str(random.integers(40) or ""), kinds[random.integers(3)])
        for _ in range(random.integers(1, 9))
    ]
    return events(*entries, now=now)


def logged(store):
    return list(store.records(store.last_position()))


def history(store, user):
    return np.frombuffer(store.profile(key_of(user)).history, ENTRY)


def assert_is_a_fold_of_its_log(store, folder):
    reference = EmbeddedStore(folder)
    reference.load(logged(store), store.last_position(), fold)
    assert logged(reference) == logged(store), "the log has a repeat"
    assert store.profiles(USERS) == reference.profiles(USERS)


class StoreContract:
    def test_an_empty_store_has_nothing(self, store):
        assert (store.last_position(), logged(store), list(store.stamps())) == (0, [], [])
        assert (store.profile(1), store.profiles([1]), store.fact("x")) == (Profile(), {}, None)

    def test_an_event_id_counts_once_for_each_user(self, store):
        random, known = np.random.default_rng(0), set()
        for size in (0, 1, 700, 700, 3):
            pairs, expected = random.integers(0, 40, (size, 2)).tolist(), []
            for row, (user, event) in enumerate(pairs):
                if not event or (user, event) not in known:
                    expected.append(row)
                known.add((user, event))
            record = events(*((f"u{user}", str(event or "")) for user, event in pairs))
            before = store.last_position()
            assert write(store, record).repeats == size - len(expected)
            packed = b"".join(each.packed for _, run in store.read(before) for each in run)
            assert packed == record.table[expected].tobytes()

    def test_racing_retries_count_once(self, store):
        batches = [events(("ann", str(n // 4)), ("ann", str(n // 4 + 1))) for n in range(40)]
        with ThreadPoolExecutor(8) as threads:
            receipts = list(threads.map(lambda batch: write(store, batch), batches))
        assert sum(2 - receipt.repeats for receipt in receipts) == len(history(store, "ann")) == 11
        assert sum(len(record.table) for _, record in logged(store)) == 11

    def test_one_user_can_fill_a_batch(self, store):
        batch = events(*(("ann", str(number)) for number in range(10_000)))
        assert [write(store, batch).repeats for _ in range(2)] == [0, 10_000]

    def test_profiles_are_a_fold_of_the_log(self, store, tmp_path):
        random = np.random.default_rng(1)
        for step in range(120):
            write(store, random_record(random, NOW + step))
        assert_is_a_fold_of_its_log(store, tmp_path / "reference")
        assert {user for user, _ in store.stamps()} == store.profiles(USERS).keys() != set()

    def test_a_refused_record_leaves_nothing(self, store):
        write(store, first := Items([Item("a", vector=bytes(8))]))
        with pytest.raises(InputError, match="earlier ones have 2"):
            write(store, Items([Item("b", vector=bytes(12))]))
        write(store, last := Deletions(["a"]))
        assert [record for _, record in logged(store)] == [first, last]

    def test_a_reader_of_events_passes_over_other_records(self, store):
        for record in Items([Item("a")]), events(("ann", "1")), Deletions(["a"]):
            end = write(store, record).position
        runs = list(store.event_runs(0, end))
        assert [record.packed for _, run in runs for record in run] == [events(("ann", "1")).packed]
        assert runs[-1][0] == end

    def test_a_large_record_comes_back_whole(self, store):
        write(store, record := Items([Item(str(n), text="é" * 30_000) for n in range(100)]))
        assert logged(store)[0][1] == record

    def test_tastes_are_kept_only_for_the_history_that_they_were_made_from(self, store):
        ann = key_of("ann")
        write(store, events(("ann", "1")))
        made = store.profile(ann)._replace(tastes_stamp=-7, tastes=b"t", learned=b"l")
        store.put_tastes({ann: made, 5: made})
        write(store, events(("ann", "2", ("action", "impression"))))
        assert store.profile(ann).stamped == made.stamped and list(store.stamps()) == [(ann, -7)]
        write(store, events(("ann", "3")))
        store.put_tastes({ann: made})
        assert list(store.stamps()) == [(ann, 0)] and not store.profile(ann).tastes_stamp
        write(store, Erasure(ann, NOW))
        assert store.profile(ann) == Profile()

    def test_a_rewrite_changes_records_in_their_places_and_frees_keys(self, store):
        records = events(("ann", "1"), ("bob", "1")), events(("ann", "1"), ("ann", "2"))
        first, second, third = (write(store, r).position for r in (*records, Deletions(["a"])))
        changes = {first: records[0].select(np.array([1])), third: None}
        store.rewrite(third, lambda position, record: changes.get(position, record))
        kept = [(first, changes[first]), (second, records[1].select(np.array([1])))]
        assert (logged(store), store.last_position()) == (kept, third)
        assert list(store.read(second)) == [(third, [])]
        receipt = write(store, events(("ann", "1"), ("ann", "2"), ("bob", "1")))
        assert receipt.repeats == 2 and receipt.position > third
        store.rewrite(first, lambda position, record: None)
        assert [position for position, _ in logged(store)] == [second, receipt.position]

    def test_a_loaded_log_keeps_its_positions_and_goes_on(self, store):
        records = [(3, events(("ann", "1"))), (9, Users([User("ann", 30)]))]
        store.load(records, 12, fold)
        assert (logged(store), store.last_position()) == (records, 12)
        assert write(store, events(("ann", "1"), ("ann", "2"))) == (13, 1)
        assert len(history(store, "ann")) == 2 and len(logged(store)) == 3
        with pytest.raises(InputError, match="already holds data"):
            store.load(records, 12, fold)

    def test_the_media_index_follows_the_log(self, store):
        write(store, Items([Item("a", image=Media("1")), Item("b", image=Media("2"))]))
        write(store, Problems("image", {"1": "damaged"}))
        assert list(marked_items(store.media_index())) == [("a", "image", "damaged")]
        write(store, Deletions(["a"]))
        assert not list(marked_items(store.media_index()))

    def test_facts_and_turns(self, store):
        store.set_fact("x", -(2**62))
        assert store.fact("x") == -(2**62)
        store.remove_fact("x")
        assert store.fact("x") is None
        with store.exclusively("train"), pytest.raises(FolderBusyError), store.exclusively("train"):
            pass
        with store.exclusively("train"):
            pass
