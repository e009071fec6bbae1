"""The one way to open DuckDB: silent, and never fetching an extension."""

from pathlib import Path

import duckdb

MEMORY_LIMIT = "1GB"  # for work of any size; beyond it, DuckDB spills to the disk


def open_duckdb(database: Path | str = ":memory:", **settings: str) -> duckdb.DuckDBPyConnection:
    sql = duckdb.connect(database, config={"autoinstall_known_extensions": False, **settings})
    sql.execute("SET enable_progress_bar = false")
    return sql
