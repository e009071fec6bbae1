"""An events or reviews file into `checked`. SQL finds the bad rows; the rules word the cause."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from palate.errors import InputError
from palate.ingest import rules
from palate.ingest.columns import FileKind
from palate.ingest.spellings import ABSENT, is_absent, read_number
from palate.ingest.tables import Source, Workspace, load_source
from palate.ingest.times import UNREADABLE, add_times, unreadable_time

_HIGHEST_USUAL_RATING = 10
_MAX_REVIEW_BYTES = 64 << 10
_UNREADABLE_NUMBER = "'inf'::DOUBLE"


def check_events(work: Workspace, path: Path, kind: FileKind, actions: Mapping[str, float]) -> None:
    """In `checked`, `action` is a place in `actions`; absent times and numbers are NULL."""
    source = load_source(work, path, kind)
    if source.further:
        work.summary.note(f"{path}: ignored the columns {', '.join(source.further)}.")
    if "text" in kind.aliases and "text" not in source.fields:
        work.summary.note(f"{path} has no text column; --column text=YOUR_HEADER names one.")
    add_times(work, source, "timestamp")
    _add_numbers(work, source, "value")
    _add_numbers(work, source, "rating")
    _place_actions(work, source, actions)
    text = source.text
    work.sql.execute(
        f"""CREATE OR REPLACE VIEW typed AS SELECT
            line, {text("user_id")} AS user_id, {text("item_id")} AS item_id,
            timestamp_us AS time, actions.place AS action, value_number AS value,
            rating_number AS rating, {text("event_id")} AS event_id, {text("query")} AS query,
            {text("timestamp")} AS time_text, {text("action")} AS action_text,
            {text("value")} AS value_text, {text("rating")} AS rating_text,
            {text("text")} AS text,
            coalesce(
                strlen({text("user_id")}) NOT BETWEEN 1 AND {rules.MAX_ID_BYTES}
                OR strlen({text("item_id")}) > {rules.MAX_ID_BYTES}
                OR {text("item_id")} = '' AND if(actions.place IS NULL, {text("query")} = '',
                    actions.place <> {list(actions).index(rules.SEARCH)})
                OR actions.place < 0
                OR timestamp_us NOT BETWEEN {rules.MIN_TIME} AND {work.now + rules.MAX_AHEAD}
                OR abs(value_number) > {rules.MAX_FLOAT}
                OR abs(rating_number) > {rules.MAX_FLOAT}
                OR actions.place IS NULL AND rating_number NOT BETWEEN -1 AND {_top_rating(work)}
                OR strlen({text("event_id")}) > {rules.MAX_ID_BYTES}
                OR strlen({text("text")}) > {_MAX_REVIEW_BYTES}
                OR strlen({text("query")}) > {rules.MAX_QUERY_BYTES}, false) AS is_bad
        FROM source LEFT JOIN actions ON actions.spelling = {text("action")}"""
    )
    for batch in work.batches(
        "SELECT line, user_id, item_id, time, time_text, action_text, value_text, rating_text, "
        "event_id, query, text FROM typed WHERE is_bad ORDER BY line"
    ):
        for line, *cells in batch:
            source.bad_rows.add(line, _cause(work, source, actions, cells))
    work.sql.execute(
        "CREATE OR REPLACE VIEW checked AS SELECT line, user_id, item_id, time, action, "
        "value::FLOAT AS value, rating::FLOAT AS rating, event_id, query, text "
        "FROM typed WHERE NOT is_bad"
    )


def _top_rating(work: Workspace) -> float:
    return float(work.options.rating_scale or _HIGHEST_USUAL_RATING)


def _place_actions(work: Workspace, source: Source, actions: Mapping[str, float]) -> None:
    """The table `actions` gives each spelling's place, or -1 if it is unknown."""

    def place(spelling: str) -> int:
        with suppress(InputError):
            return list(actions).index(
                rules.known_action(work.options.action_of(spelling), actions)
            )
        return -1

    work.sql.execute(
        f"CREATE OR REPLACE TABLE spelled AS SELECT DISTINCT {source.text('action')} AS text "
        "FROM source WHERE trim(text) <> ''"
    )
    work.translate("spelled", place, np.int32)
    work.sql.execute("CREATE OR REPLACE TABLE actions (spelling, place) AS FROM translated")


def _add_numbers(work: Workspace, source: Source, field: str) -> None:
    """Give `source` a column `<field>_number`: NULL when absent, infinite when unreadable."""
    sql, text, column = work.sql, source.text(field), f"{field}_number"
    sql.execute(f"ALTER TABLE source ADD COLUMN {column} DOUBLE")
    if field not in source.fields:
        return
    sql.execute(
        f"""UPDATE source SET {column} = coalesce(try_cast({text} AS DOUBLE), {_UNREADABLE_NUMBER})
            WHERE NOT list_contains(?, lower(trim({text})))""",
        [ABSENT],
    )
    sql.execute(
        f"CREATE OR REPLACE TABLE spelled AS SELECT DISTINCT {text} AS text FROM source "
        f"WHERE isinf({column})"
    )
    work.translate("spelled", _number_or_infinity, np.float64)
    sql.execute(
        f"UPDATE source SET {column} = nullif(result, 'nan') FROM translated WHERE {text} = text"
    )


def _number_or_infinity(text: str) -> float:
    with suppress(InputError):
        return np.nan if is_absent(text) else read_number(text, "")
    return np.inf


def _cause(work: Workspace, source: Source, actions: Mapping[str, float], cells: list[Any]) -> str:
    user_id, item_id, time, time_text, action, value, rating, event_id, query, text = cells
    try:
        rules.check_id(user_id, source.title("user_id"))
        default = rules.SEARCH if query else ""
        action = work.options.action_of(action)
        action = rules.known_action(action, actions) if action.strip(" ") else default
        if item_id or action != rules.SEARCH:
            rules.check_id(item_id, source.title("item_id"))
        if time == UNREADABLE:
            return unreadable_time(time_text, source.title("timestamp"))
        if time is not None:
            rules.check_time(time, source.title("timestamp"), work.now)
        for field, number in (("value", value), ("rating", rating)):
            if not is_absent(number):
                rules.check_number(read_number(number, source.title(field)), source.title(field))
        rules.check_size(event_id, source.title("event_id"), rules.MAX_ID_BYTES)
        rules.check_size(query, source.title("query"), rules.MAX_QUERY_BYTES)
        rules.check_size(text, source.title("text"), _MAX_REVIEW_BYTES)
    except InputError as error:
        return str(error)
    return (
        f"{source.title('rating')} {rules.quoted(rating)} is not between 0 and "
        f"{_top_rating(work):g}; correct it, or give the top rating with --rating-scale"
    )
