"""Raw embeddings by content, so that nothing is encoded twice. The file is safe to delete."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import json

from palate.storage.sqlite import Database

_SCHEMA = "CREATE TABLE IF NOT EXISTS embeddings (key INTEGER PRIMARY KEY, vector BLOB NOT NULL)"


class EmbeddingCache(Database):
    def __init__(self, data: Path) -> None:
        super().__init__(data / "embeddings.db", _SCHEMA, durable=False)

    def get(self, keys: Sequence[int]) -> dict[int, bytes]:
        rows: Any = self.sql.execute(
            "SELECT key, vector FROM embeddings WHERE key IN (SELECT value FROM json_each(?))",
            (json.encode(keys).decode(),),
        )
        return dict(rows)

    def put(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self.transaction():
            self.sql.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", vectors)
