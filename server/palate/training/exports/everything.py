"""Everything that an installation holds, less deleted users, as a folder of Parquet files."""

import shlex
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from palate.errors import InputError, UnavailableError
from palate.ingest.columns import ITEMS, USERS, FileKind, plain
from palate.ingest.duck import MEMORY_LIMIT, open_duckdb
from palate.progress import Say, progress_bar
from palate.state.erasing import Eraser
from palate.state.snapshots import copy_media, still_log
from palate.storage.opening import existing_store
from palate.storage.served import read_served
from palate.storage.store import Store
from palate.training.exports.implied import ImpliedItems
from palate.training.exports.staging import Staging

_USERS_AT_ONCE = 256
_MOST_ATTRIBUTE_COLUMNS = 500
_IMPORT_OPTIONS = {
    "items": "items",
    "users": "users",
    "events": "events",
    "relations": "follows",
    "graph": "graph",
    "reviews": "reviews",
}
# An item keeps its last time of creation, or else that of the call that first named it.
_CURRENT = """
CREATE TABLE names AS SELECT DISTINCT key, name FROM staged_names;
CREATE TABLE listings AS SELECT
    max(version) AS version, min(n) AS n, coalesce(arg_max(hidden, n), false) AS hidden,
    coalesce(arg_max(created, n), nullif(arg_min(received, n), 0)) AS created
FROM staged_changes GROUP BY item_id HAVING NOT arg_max(deleted, n);
CREATE VIEW items AS SELECT listings.*, staged_versions.* EXCLUDE (n, version)
FROM listings JOIN staged_versions USING (version);
CREATE VIEW events AS SELECT staged_events.* REPLACE (coalesce(name, user_id) AS user_id)
FROM staged_events LEFT JOIN names ON key = merged_into;
CREATE VIEW users AS FROM staged_users
WHERE n IN (SELECT max(n) FROM staged_users GROUP BY user_key)
"""
_QUERIES = {
    "items": """SELECT item_id, title, text, categories, author_id,
        make_timestamptz(created) AS created, make_timestamptz(expires) AS expires,
        hidden, vector, image, video {attributes} FROM items ORDER BY n""",
    "users": """SELECT coalesce(name, user_id) AS user_id, age, gender {attributes}
        FROM users LEFT JOIN names ON key = user_key ORDER BY 1""",
    "events": """SELECT user_id, item_id, make_timestamptz(time) AS timestamp, action, value,
        rating, event_id, query, feed_id, teaser_id FROM events ORDER BY n""",
    "relations": """SELECT users.name AS user_id, authors.name AS author_id, kind,
        make_timestamptz(min(since) * 1000000) AS since, user_key, author_key
        FROM staged_relations LEFT JOIN names users ON users.key = user_key
            LEFT JOIN names authors ON authors.key = author_key
        WHERE authors.name IS NOT NULL OR author_key NOT IN (SELECT key FROM staged_erased)
        GROUP BY ALL ORDER BY user_key, min(n)""",
    "graph": """SELECT head, relation, tail FROM staged_triples GROUP BY ALL ORDER BY min(n)""",
    # An import makes an event of each review, unless its id shows that the events have it.
    "reviews": """SELECT users.name AS user_id, items.name AS item_id, rating, text,
        make_timestamptz(time) AS timestamp, event_id, user_key, item_key
        FROM staged_reviews LEFT JOIN names users ON users.key = user_key
            LEFT JOIN names items ON items.key = item_key
            LEFT JOIN (
                SELECT user_id, item_id, time AS moment, min(event_id) AS event_id FROM events
                WHERE action <> 'impression' AND time IN (SELECT time FROM staged_reviews)
                GROUP BY ALL
            ) own ON own.user_id = users.name AND own.item_id = items.name AND moment = time
        WHERE n IN (SELECT arg_max(n, (time, n)) FROM staged_reviews GROUP BY user_key, item_key)
        ORDER BY n""",
    "teasers": """SELECT item_id, unnest(texts) AS text FROM staged_teasers
        WHERE n IN (SELECT max(n) FROM staged_teasers GROUP BY item_id)
            AND item_id IN (SELECT item_id FROM items) ORDER BY n""",
    "served": """SELECT feed_id, make_timestamptz(time) AS timestamp,
        coalesce(users.name, user_id) AS user_id, feed, bundle, experiment, arm, slot,
        items.name AS item_id, source, propensity
        FROM staged_slots LEFT JOIN names items ON items.key = item_key
            LEFT JOIN names users ON users.key = merged_into ORDER BY n""",
}
# The log has these by key alone, so their ids are known only if another record names them.
_KEYED = {"relations": ("user", "author"), "reviews": ("user", "item")}


def export_all(data: Path, target: Path, say: Say = print) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is in use; name a new or an empty folder")
    store = existing_store(data)
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="unfinished-", dir=target) as name:
        scratch, made = Path(name), Path(name, "made")
        made.mkdir()
        try:
            # Each thread needs buffers of its own.
            with open_duckdb(scratch / "staged.db", memory_limit=MEMORY_LIMIT, threads="2") as sql:
                with still_log(data, store) as end:
                    _staged(data, store, end, scratch).open_in(sql)
                    sql.execute(_CURRENT)
                    copy_media(data, _digests(sql), made)
                counts = _write_files(sql, made)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise UnavailableError(f"the export failed ({error}); check the disk") from None
        for path in made.iterdir():
            path.rename(target / path.name)
    for file, rows in counts.items():
        say(f"{file}.parquet: {rows:,} rows")
    options_text = " ".join(
        f"--{option} {shlex.quote(str(target / f'{file}.parquet'))}"
        for file, option in _IMPORT_OPTIONS.items()
        if counts[file]
    )
    say(f"To read it back: palate import --data DIR {options_text}")


def _staged(data: Path, store: Store, end: int, scratch: Path) -> Staging:
    eraser = Eraser(store.records(end))
    staging, implied = Staging(scratch, eraser), ImpliedItems()
    with progress_bar("reading", unit=" records") as bar:
        for position, record in eraser.all_scrubbed(store.records(end)):
            staging.add_record(position, record)
            implied.note(record)
            bar.update()
        staging.add_record(end, implied.listed())
        stamps = store.stamps()
        while users := [user for user, _ in islice(stamps, _USERS_AT_ONCE)]:
            for user, profile in store.profiles(users).items():
                staging.add_profile(user, profile)
            bar.update(len(users))
        for page in read_served(data):
            staging.add_page(page)
            bar.update()
    return staging


def _digests(sql: duckdb.DuckDBPyConnection) -> Iterable[str]:
    sql.execute("SELECT image FROM items UNION SELECT video FROM items")
    while rows := sql.fetchmany(2048):
        yield from (Path(path).name for (path,) in rows if path)


def _write_files(sql: duckdb.DuckDBPyConnection, folder: Path) -> dict[str, int]:
    def write(file: str, query: str) -> int:
        path = str((folder / f"{file}.parquet").absolute())
        copy = f"COPY ({query}) TO ? (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 30720)"
        return sql.execute(copy, [path]).fetchall()[0][0]

    counts = {}
    for file, query in _QUERIES.items():
        if kind := {"items": ITEMS, "users": USERS}.get(file):
            query = query.format(attributes=_attribute_columns(sql, kind))
        if sides := _KEYED.get(file):
            named = " AND ".join(f"{side}_id IS NOT NULL" for side in sides)
            unnamed = f"FROM ({query}) WHERE NOT ({named})"
            if sql.execute(f"{unnamed} LIMIT 1").fetchall():
                counts[f"{file}_by_key"] = write(f"{file}_by_key", unnamed)
            keys = ", ".join(f"{side}_key" for side in sides)
            query = f"SELECT * EXCLUDE ({keys}) FROM ({query}) WHERE {named}"
        counts[file] = write(file, query)
    return counts


def _attribute_columns(sql: duckdb.DuckDBPyConnection, kind: FileKind) -> str:
    """A column for each, the commonest first. Those that cannot have one share a map."""
    sql.execute(
        f"CREATE OR REPLACE TABLE used AS SELECT name, count(*) AS uses "
        f"FROM (SELECT unnest(map_keys(attributes)) AS name FROM {kind.name}) GROUP BY name"
    )
    query = f"SELECT name FROM used ORDER BY uses DESC, name LIMIT {_MOST_ATTRIBUTE_COLUMNS + 1}"
    names = [name for (name,) in sql.execute(query).fetchall()]
    taken, chosen = {"", "otherattributes", *map(plain, kind.aliases)}, []
    for name in names[:_MOST_ATTRIBUTE_COLUMNS]:
        if plain(name) not in taken and name.isprintable():
            taken.add(plain(name))
            chosen.append(name)
    texts = [str(duckdb.ConstantExpression(name)) for name in chosen]
    columns = [
        f'attributes[{text}] AS "{name.replace(chr(34), 2 * chr(34))}"'
        for name, text in zip(chosen, texts, strict=True)
    ]
    if len(chosen) < len(names):
        columns.append(
            "nullif(map_from_entries([entry FOR entry IN map_entries(attributes) "
            f"IF NOT list_contains([{', '.join(texts)}]::VARCHAR[], entry.key)]), MAP {{}}) "
            "AS other_attributes"
        )
    return "".join(f", {column}" for column in columns)
