"""Follows files into records, sorted by user so that profiles are written in one sweep."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from palate.errors import InputError
from palate.ingest import rules
from palate.ingest.columns import FOLLOWS, plain
from palate.ingest.tables import Source, Workspace, load_source
from palate.progress import progress_bar
from palate.records import FOLLOW, RELATION, Relations, key_of

_RECORD_RELATIONS = 20_000
_UNKNOWN_KIND = 0


def relation_records(work: Workspace, paths: Sequence[Path]) -> Iterator[Relations]:
    if not paths:
        return
    work.sql.execute("CREATE TABLE relations (user_id VARCHAR, author_id VARCHAR, kind UTINYINT)")
    for path in paths:
        _add_file(work, path)
    total = _sort(work)
    work.good_rows += total
    with progress_bar("checking follows", total, " rows") as bar:
        for start in range(0, total, _RECORD_RELATIONS):
            columns = work.sql.execute(
                "SELECT * FROM sorted_relations WHERE rowid >= ? AND rowid < ?",
                [start, start + _RECORD_RELATIONS],
            ).fetchnumpy()
            table = np.zeros(len(columns["kind"]), RELATION)
            for name, column in columns.items():
                table[name] = column
            bar.update(len(table))
            yield Relations(table.tobytes())
    work.sql.execute("DROP TABLE sorted_relations")


def _add_file(work: Workspace, path: Path) -> None:
    source = load_source(work, path, FOLLOWS)
    sql, note = work.sql, work.summary.note
    if source.further:
        note(f"{path}: ignored the columns {', '.join(source.further)}.")
    if "kind" not in source.fields and plain(source.title("author_id")).startswith("friend"):
        note(f"{path}: each row is a one-way follow; a kind column of 'friend' makes it mutual.")
    user, author, spelling = map(source.text, ("user_id", "author_id", "kind"))
    sql.execute(
        f"CREATE OR REPLACE TABLE spelled AS SELECT DISTINCT {spelling} AS text FROM source"
    )
    work.translate("spelled", _kind, np.uint8)
    sql.execute(
        f"""CREATE OR REPLACE VIEW related AS SELECT
                line, {user} AS user_id, {author} AS author_id, text AS spelling, result AS kind,
                strlen({user}) NOT BETWEEN 1 AND {rules.MAX_ID_BYTES}
                OR strlen({author}) NOT BETWEEN 1 AND {rules.MAX_ID_BYTES}
                OR result = {_UNKNOWN_KIND} AS is_bad
            FROM source JOIN translated ON text = {spelling}"""
    )
    for batch in work.batches(
        "SELECT line, user_id, author_id, spelling FROM related WHERE is_bad ORDER BY line"
    ):
        for line, *cells in batch:
            source.bad_rows.add(line, _cause(source, *cells))
    (own,) = work.row("SELECT count(*) FROM related WHERE NOT is_bad AND user_id = author_id")
    if own:
        note(f"{path}: passed over {own:,} of the rows, which relate a user to themself.")
    sql.execute(
        "INSERT INTO relations SELECT user_id, author_id, kind FROM related "
        "WHERE NOT is_bad AND user_id <> author_id ORDER BY line"
    )
    sql.execute("DROP TABLE source")


def _kind(spelling: str) -> int:
    word = spelling.strip().lower()
    return rules.RELATION_KINDS.get(word, _UNKNOWN_KIND) if word else FOLLOW


def _cause(source: Source, user_id: str, author_id: str, spelling: str) -> str:
    try:
        rules.check_id(user_id, source.title("user_id"))
        rules.check_id(author_id, source.title("author_id"))
    except InputError as error:
        return str(error)
    return (
        f"{source.title('kind')} {rules.quoted(spelling)} is unknown; "
        f"use one of {', '.join(rules.RELATION_KINDS)}"
    )


def _sort(work: Workspace) -> int:
    """Repeats count once, at their last row. Each user's relations keep the order of the files."""
    sql = work.sql
    sql.execute(
        "CREATE TABLE people AS SELECT user_id AS text FROM relations "
        "UNION SELECT author_id FROM relations"
    )
    work.translate("people", key_of, np.int64)
    sql.execute(
        """CREATE TABLE sorted_relations AS
            SELECT user_key AS "user", author_key AS author, kind
            FROM relations JOIN translated AS users(user_id, user_key) USING (user_id)
                JOIN translated AS authors(author_id, author_key) USING (author_id)
            GROUP BY user_key, author_key, kind ORDER BY user_key, max(relations.rowid)"""
    )
    sql.execute("DROP TABLE relations; DROP TABLE people")
    return work.row("SELECT count(*) FROM sorted_relations")[0]
