"""Raw embeddings by content, so that nothing is encoded twice. The file is safe to delete."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import json

from palate.records import Keys
from palate.storage.sqlite import Database

EMBEDDINGS_FILE = "embeddings.db"
_KEYS_AT_ONCE = 1024
_SCHEMA = "CREATE TABLE IF NOT EXISTS embeddings (key INTEGER PRIMARY KEY, vector BLOB NOT NULL)"


class EmbeddingCache(Database):
    def __init__(self, data: Path) -> None:
        super().__init__(data / EMBEDDINGS_FILE, _SCHEMA, durable=False)

    def get(self, keys: Sequence[int]) -> dict[int, bytes]:
        rows: Any = self.sql.execute(
            "SELECT key, vector FROM embeddings WHERE key IN (SELECT value FROM json_each(?))",
            (json.encode(keys).decode(),),
        )
        return dict(rows)

    def all_keys(self) -> Keys:
        """In order."""
        rows: Any = self.sql.execute("SELECT key FROM embeddings ORDER BY key")
        return np.fromiter((key for (key,) in rows), np.int64)

    def remove(self, keys: Keys) -> None:
        for first in range(0, len(keys), _KEYS_AT_ONCE):
            with self.transaction():
                some = keys[first : first + _KEYS_AT_ONCE].tolist()
                self.sql.executemany("DELETE FROM embeddings WHERE key = ?", zip(some))

    def put(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self.transaction():
            self.sql.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", vectors)
