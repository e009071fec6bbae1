"""Events and reviews files into records, sorted by user so that profiles are written in a sweep."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.errors import InputError
from palate.ingest.columns import EVENTS, REVIEWS
from palate.ingest.event_checks import check_events
from palate.ingest.event_keys import content_keys
from palate.ingest.review_files import review_records
from palate.ingest.rules import SEARCH
from palate.ingest.tables import Workspace
from palate.progress import progress_bar
from palate.records import EVENT, NO_ITEM, Events, Keys, Reviews, code_of, key_of

_RECORD_EVENTS = 20_000
_DEFAULT_ACTION = "click"
# Shares of the top rating, in fifths.
_DISLIKE_BELOW = 3
_LIKE_FROM = 4


def event_records(
    work: Workspace,
    paths: Sequence[Path],
    review_paths: Sequence[Path],
    actions: Mapping[str, float],
) -> Iterator[Events | Reviews]:
    """A review is an event too, with the key that its row would have in an events file."""
    names = list(actions)
    work.sql.execute(
        """CREATE TABLE events (
            file INTEGER, line BIGINT, user_id VARCHAR, item_id VARCHAR, time BIGINT,
            is_timed BOOLEAN, action INTEGER, value FLOAT, rating FLOAT, event_id VARCHAR,
            query VARCHAR, review VARCHAR)"""
    )
    for number, path in enumerate((*paths, *review_paths)):
        are_reviews = number >= len(paths)
        check_events(work, path, REVIEWS if are_reviews else EVENTS, actions)
        _add_file(work, number, path, are_reviews)
        work.sql.execute("DROP TABLE source")
    _time_untimed_files(work)
    scale = _rating_scale(work)
    if review_paths:
        yield from review_records(work, scale)
    total = _sort(work, names)
    work.good_rows += total
    with progress_bar("checking events", total, " events") as bar:
        for start in range(0, total, _RECORD_EVENTS):
            columns = work.sql.execute(
                "SELECT * FROM sorted WHERE rowid >= ? AND rowid < ?",
                [start, start + _RECORD_EVENTS],
            ).fetchnumpy()
            record = _record(columns, names, scale)
            _summarise(work, record)
            bar.update(len(record.table))
            yield record


def _add_file(work: Workspace, number: int, path: Path, are_reviews: bool) -> None:
    rows, timed = work.row("SELECT count(*), count(time) FROM checked")
    time = "time"
    if 0 < timed < rows:
        work.summary.note(
            f"{path}: {rows - timed:,} of the rows have no time, and took that of the row before."
        )
        time = """coalesce(
            last_value(time IGNORE NULLS) OVER (ORDER BY line ROWS UNBOUNDED PRECEDING),
            (SELECT arg_min(time, line) FROM checked WHERE time IS NOT NULL))"""
    elif rows and not timed:
        work.summary.note(f"{path} has no times, so its order is the order, ending now.")
    work.sql.execute(
        f"INSERT INTO events SELECT {number}, line, user_id, item_id, {time}, time IS NOT NULL, "
        f"action, value, rating, event_id, query, if({are_reviews}, text, NULL) FROM checked"
    )


def _time_untimed_files(work: Workspace) -> None:
    """A microsecond a line, up to now, so that a later import always follows this one."""
    end = work.now
    for file, last_line in work.sql.execute(
        "SELECT file, max(line) FROM events WHERE time IS NULL GROUP BY file ORDER BY file DESC"
    ).fetchall():
        end -= last_line
        work.sql.execute("UPDATE events SET time = ? + line WHERE file = ?", [end, file])


def _rating_scale(work: Workspace) -> float:
    low, high = work.row("SELECT min(rating), max(rating) FROM events WHERE action IS NULL")
    scale = work.options.rating_scale
    if high is None:
        return scale or 5
    if not scale and high <= 1:
        raise InputError(
            f"the ratings run from {low:g} to {high:g}, which may be thumbs or low stars; "
            "pass --rating-scale 1 if 1 is the best, or --rating-scale 5"
        )
    scale = scale or (5 if high <= 5 else 10)
    work.summary.note(
        f"Ratings are out of {scale:g}: below {scale * _DISLIKE_BELOW / 5:g} is a dislike, "
        f"{scale * _LIKE_FROM / 5:g} and up a like, the rest a click (--rating-scale changes this)."
    )
    return scale


def _sort(work: Workspace, names: list[str]) -> int:
    sql = work.sql
    sql.execute(
        "CREATE TABLE ids AS SELECT user_id AS text FROM events UNION SELECT item_id FROM events"
    )
    work.translate("ids", _key, np.int64)
    # Equal rows of one file are separate events, except for reviews; `occurrence` numbers them.
    sql.execute(
        f"""CREATE TABLE sorted AS
            SELECT user_key, item_key, user_id, item_id, time, is_timed, event_id, query,
                coalesce(value, 'nan') AS value, coalesce(rating, 'nan') AS rating,
                action IS NULL AND item_id <> '' AS is_open,
                coalesce(action, if(item_id = '', {names.index(SEARCH)},
                    {names.index(_DEFAULT_ACTION)})) AS stated,
                if(review IS NULL, row_number() OVER (
                    PARTITION BY user_key, item_key, if(is_timed, time, NULL), file, stated,
                        events.value, events.rating, query, event_id
                    ORDER BY line), 1) AS occurrence
            FROM events JOIN translated AS users(user_id, user_key) USING (user_id)
                JOIN translated AS items(item_id, item_key) USING (item_id)
            ORDER BY user_key, time, file, line"""
    )
    sql.execute("DROP TABLE events")
    return work.row("SELECT count(*) FROM sorted")[0]


def _record(columns: dict[str, NDArray[Any]], names: list[str], scale: float) -> Events:
    table = np.empty(len(columns["time"]), EVENT)
    table["user"], table["item"] = columns["user_key"], columns["item_key"]
    for name in ("time", "value", "rating"):
        table[name] = columns[name]
    codes = np.array([code_of(name) for name in names], np.uint32)
    table["action"] = codes[columns["stated"]]

    # Keyed before ratings become actions, so that another scale does not make new events.
    own_keys = _keys(columns["event_id"].tolist())
    queries = columns["query"].tolist()
    table["searched"] = columns["query"] != ""
    content = content_keys(
        [
            table["item"],
            np.where(columns["is_timed"], table["time"], 0),
            table["action"],
            *(np.nan_to_num(table[n], nan=np.inf).view(np.uint32) for n in ("value", "rating")),
            _keys(queries),
            columns["occurrence"],
        ]
    )
    table["key"] = np.where(own_keys, own_keys, content)

    rating = np.where(columns["is_open"], table["rating"], np.float32("nan"))
    table["action"][rating < np.float32(scale * _DISLIKE_BELOW / 5)] = code_of("dislike")
    table["action"][rating >= np.float32(scale * _LIKE_FROM / 5)] = code_of("like")
    present = np.isin(codes, table["action"])
    return Events(
        table.tobytes(),
        _distinct(columns["user_id"], table["user"]),
        _distinct(columns["item_id"], table["item"]),
        [name for name, is_present in zip(names, present, strict=True) if is_present],
        queries if any(queries) else [],
    )


def _key(text: str) -> int:
    return key_of(text) if text else 0


def _keys(texts: list[str]) -> Keys:
    if not any(texts):
        return np.zeros(len(texts), np.int64)
    return np.fromiter(map(_key, texts), np.int64)


def _distinct(ids: NDArray[Any], keys: Keys) -> list[str]:
    distinct, firsts = np.unique(keys, return_index=True)
    return ids[np.sort(firsts[distinct != NO_ITEM])].tolist()


def _summarise(work: Workspace, events: Events) -> None:
    summary, table = work.summary, events.table
    for name in events.actions:
        summary.actions[name] += int(np.count_nonzero(table["action"] == code_of(name)))
    first, last = int(table["time"].min()), int(table["time"].max())
    summary.first_time = first if summary.first_time is None else min(first, summary.first_time)
    summary.last_time = last if summary.last_time is None else max(last, summary.last_time)
