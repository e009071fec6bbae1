"""The write path: its kernels against plain Python on random records, and the checkpoint."""

import subprocess
import sys

import numpy as np
import pytest

from palate._ext.events import entries_by_user, first_keyed, merged_entries
from palate.records import EVENT, NO_ITEM
from palate.state.profiles import ENTRY
from palate.storage.sqlite import Database

SHOWN = 2


def random_events(random, count):
    events = np.zeros(count, EVENT)
    events["user"] = random.choice([-(2**63), -1, 5, 2**63 - 1], count)
    for name in ("item", "time", "key", "action", "value"):
        events[name] = random.integers(6, size=count)
    return events


@pytest.mark.parametrize("count", [0, 1, 7, 200])
def test_the_first_event_of_a_key_is_told_from_its_repeats(count):
    events, firsts = random_events(np.random.default_rng(count), count), {}
    keyed = np.flatnonzero(events["key"]).tolist()
    for row in keyed:
        firsts.setdefault((events["user"][row], events["key"][row]), row)
    rows, pairs, repeats = first_keyed(events.tobytes())
    assert list(zip(zip(pairs[::2], pairs[1::2], strict=True), rows, strict=True)) == sorted(
        firsts.items()
    )
    assert sorted(rows + repeats) == keyed


@pytest.mark.parametrize("limit", [1, 9, 1000])
def test_histories_are_the_same_however_records_are_reordered_and_repeated(limit):
    random = np.random.default_rng(limit)
    records = [random_events(random, count) for count in (0, 1, 30, 30, 100)]
    wanted, found = {}, {}
    for position, events in enumerate(records):
        for row, (user, item, time, _, action, value, *_) in enumerate(events.tolist()):
            if item != NO_ITEM:
                entry = item, time, (position << 20) + row, action, value
                wanted.setdefault((user, action == SHOWN), []).append(entry)
    for position in random.permutation(2 * list(range(len(records)))).tolist():
        for user, parts in entries_by_user(records[position].tobytes(), position, SHOWN).items():
            for seen, new in enumerate(parts):
                found[user, seen] = merged_entries(found.get((user, seen), b""), new, limit)
    assert {key: np.frombuffer(packed, ENTRY).tolist() for key, packed in found.items()} == {
        key: sorted(entries, key=lambda entry: entry[1:3])[-limit:]
        for key, entries in wanted.items()
    }


def test_a_checkpoint_starts_the_wal_over_and_keeps_the_files_locks(tmp_path):
    database = Database(path := tmp_path / "a.db", "CREATE TABLE blobs (content)", durable=False)
    sizes = []
    for _ in range(2):
        database.sql.execute("INSERT INTO blobs VALUES (zeroblob(9e6))")
        database.checkpoint()
        sizes.append(path.with_name("a.db-wal").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]
    # A last connection deletes the WAL as it closes, and only the locks tell it of others.
    script = "import apsw, sys; apsw.Connection(sys.argv[1]).pragma('schema_version')"
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert path.with_name("a.db-wal").exists()
