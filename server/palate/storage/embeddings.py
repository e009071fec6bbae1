"""Raw embeddings by content, so that no text is encoded twice. The file is safe to delete."""

from collections.abc import Iterable
from pathlib import Path

from palate.storage.sqlite import Database

_SCHEMA = "CREATE TABLE IF NOT EXISTS embeddings (key INTEGER PRIMARY KEY, vector BLOB NOT NULL)"


class EmbeddingCache(Database):
    def __init__(self, data: Path) -> None:
        super().__init__(data / "embeddings.db", _SCHEMA, durable=False)

    def get(self, key: int) -> bytes | None:
        return self.sql.execute("SELECT vector FROM embeddings WHERE key = ?", (key,)).get

    def put(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self.transaction():
            self.sql.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", vectors)
