"""Bytes for each item, user, event and served page. `python -m bench.sizing DATA`, once trained."""

import argparse
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from palate.bundle import shelf
from palate.config import STORE_FILE
from palate.records import EVENT, Events, Items, decode_record


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    bundle = data / shelf.BUNDLES_FOLDER / shelf.bundle_names(data)[0]
    sql: Any = apsw.Connection(str(data / STORE_FILE), apsw.SQLITE_OPEN_READONLY)
    items, events, logged = (
        len(np.load(bundle / "snapshot/items.npy", "r")),
        0,
        {Items: 0, Events: 0},
    )
    for (packed,) in sql.execute("SELECT record FROM log"):
        if isinstance(record := decode_record(packed), Items | Events):
            logged[type(record)] += len(packed)
            events += len(record.packed) // EVENT.itemsize if isinstance(record, Events) else 0
    tables = dict(sql.execute("SELECT name, pgsize FROM dbstat WHERE aggregate = TRUE"))
    users, entries = sql.execute(
        "SELECT count(*), sum(length(history) + length(seen)) FROM profiles"
    ).get
    columns, fixed = size_of(bundle / "snapshot"), size_of(bundle / "encoders")
    print(f"{items:,} items, {users:,} users, {events:,} events")
    for name, size, count in (
        ("an item in the live columns", columns, items),
        ("an item in the rest of the bundle", size_of(bundle) - columns - fixed, items),
        ("an item in the log", logged[Items], items),
        ("an event in the log", logged[Events], events),
        ("an event's key", tables["event_keys"], events),
        ("an event in a profile", entries, events),
        ("the rest of a profile, with SQLite's slack", tables["profiles"] - entries, users),
    ):
        print(f"{size / count:10,.0f}  {name}")


if __name__ == "__main__":
    main()
