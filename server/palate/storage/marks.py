"""The index of items' files, folded from the log: who has each, and which cannot be used."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import json

from palate.records import MEDIA_KINDS, Deletions, Item, Items, MediaKind, Problems, Record
from palate.storage.sqlite import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS item_media (
    item_id TEXT, kind TEXT, digest TEXT NOT NULL, PRIMARY KEY (item_id, kind)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS item_media_by_digest ON item_media (digest, kind);
CREATE TABLE IF NOT EXISTS media_problems (
    digest TEXT, kind TEXT, reason TEXT NOT NULL, PRIMARY KEY (digest, kind)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS marks (
    item_id TEXT, kind TEXT, reason TEXT NOT NULL, PRIMARY KEY (item_id, kind)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS first_mark BEFORE INSERT ON marks
WHEN NOT EXISTS (SELECT 1 FROM marks WHERE item_id = new.item_id) BEGIN
    INSERT INTO facts VALUES ('marked_items', 1) ON CONFLICT DO UPDATE SET value = value + 1;
END;
CREATE TRIGGER IF NOT EXISTS last_mark AFTER DELETE ON marks
WHEN NOT EXISTS (SELECT 1 FROM marks WHERE item_id = old.item_id) BEGIN
    UPDATE facts SET value = value - 1 WHERE name = 'marked_items';
END;
"""


def note(index: Database, record: Record) -> None:
    """Within a transaction."""
    if isinstance(record, Items):
        _note_items(index, record.items)
    elif isinstance(record, Deletions):
        _forget_items(index, record.item_ids)
    elif isinstance(record, Problems):
        _note_problems(index, record)


def _note_items(index: Database, items: Sequence[Item]) -> None:
    _forget_items(index, [item.item_id for item in items])
    if not any(item.image or item.video for item in items):
        return
    rows = [
        (item.item_id, kind, media.digest, media.problem)
        for item in {item.item_id: item for item in items}.values()
        for kind, media in zip(MEDIA_KINDS, (item.image, item.video), strict=True)
        if media
    ]
    files = [row[:3] for row in rows if not row[3]]
    index.sql.executemany("INSERT INTO item_media VALUES (?, ?, ?)", files)
    index.sql.executemany(
        "INSERT INTO marks SELECT ?1, kind, reason FROM media_problems "
        "WHERE kind = ?2 AND digest = ?3",
        files,
    )
    index.sql.executemany(
        "INSERT INTO marks VALUES (?, ?, ?)",
        [(item_id, kind, problem) for item_id, kind, _, problem in rows if problem],
    )


def _forget_items(index: Database, item_ids: Sequence[str]) -> None:
    for table in ("item_media", "marks"):
        if index.sql.execute(f"SELECT 1 FROM {table} LIMIT 1").get:
            index.sql.executemany(f"DELETE FROM {table} WHERE item_id = ?", zip(item_ids))


def known_problems(index: Database, kind: MediaKind, digests: list[str]) -> dict[str, str]:
    rows: Any = index.sql.execute(
        "SELECT digest, reason FROM media_problems "
        "WHERE kind = ? AND digest IN (SELECT value FROM json_each(?))",
        (kind, json.encode(digests).decode()),
    )
    return dict(rows)


def changed_problems(index: Database, kind: MediaKind, reasons: Mapping[str, str]) -> Problems:
    """Those that the index does not have yet."""
    known = known_problems(index, kind, list(reasons))
    return Problems(
        kind, {d: reason for d, reason in reasons.items() if reason != known.get(d, "")}
    )


def standing_problems(index: Database) -> list[Problems]:
    query = "SELECT digest, reason FROM media_problems WHERE kind = ?"
    found: Any = {kind: index.sql.execute(query, (kind,)).fetchall() for kind in MEDIA_KINDS}
    return [Problems(kind, dict(rows)) for kind, rows in found.items() if rows]


def _note_problems(index: Database, record: Problems) -> None:
    """None is kept for a digest that no item has, whose file may only have been removed."""
    holders = "FROM item_media WHERE kind = :kind AND digest = :digest"
    index.sql.executemany(
        f"""DELETE FROM media_problems WHERE kind = :kind AND digest = :digest;
        DELETE FROM marks WHERE kind = :kind AND item_id IN (SELECT item_id {holders});
        INSERT INTO media_problems SELECT digest, kind, :reason {holders}
            AND :reason != '' LIMIT 1;
        INSERT INTO marks SELECT item_id, kind, :reason {holders} AND :reason != ''""",
        [{"kind": record.kind, "digest": d, "reason": r} for d, r in record.reasons.items()],
    )


def marked_items(
    index: Database,
    item_ids: Sequence[str] = (),
    after: tuple[str, str] = ("", ""),
    limit: int = -1,
) -> Iterator[tuple[str, MediaKind, str]]:
    """Each (item_id, kind, reason) in order, from `after` on. No `item_ids` means all items."""
    chosen = "AND item_id IN (SELECT value FROM json_each(?4))" if item_ids else ""
    rows: Any = index.sql.execute(
        f"SELECT item_id, kind, reason FROM marks WHERE (item_id, kind) > (?1, ?2) {chosen} "
        "ORDER BY item_id, kind LIMIT ?3",
        (*after, limit, json.encode(item_ids).decode()) if item_ids else (*after, limit),
    )
    return iter(rows.fetchall())


def count_marked(index: Database) -> int:
    """Items, not marks. The schema's triggers keep the count."""
    return index.fact("marked_items") or 0


def is_held(index: Database, digest: str) -> bool:
    """Whether any item has the file."""
    query = "SELECT 1 FROM item_media WHERE digest = ? LIMIT 1"
    return bool(index.sql.execute(query, (digest,)).get)


def forget_unheld(index: Database) -> None:
    with index.transaction():
        index.sql.execute(
            "DELETE FROM media_problems WHERE digest NOT IN (SELECT digest FROM item_media)"
        )
