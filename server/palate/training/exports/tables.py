"""Writes NumPy columns as a file, through DuckDB."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

from palate.errors import InputError
from palate.ingest.duck import open_duckdb

Columns = Mapping[str, NDArray[Any]]


def check_target(path: Path) -> None:
    """Before the work, which can take minutes."""
    if path.suffix.lower() != ".parquet" or path.is_dir():
        raise InputError(f"cannot write {path}: name a file that ends in .parquet")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")


def write_parquet(path: Path, columns: Columns, selected: str, notes: Mapping[str, str]) -> None:
    """The notes go into the file's metadata."""
    options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE, KV_METADATA $notes"
    write_table(path, columns, selected, options, {"notes": notes})


def write_table(
    path: Path, columns: Columns, selected: str, options: str, parameters: Mapping[str, object]
) -> None:
    """`selected` and `options` are SQL, which may name the parameters. NaN becomes null."""
    with open_duckdb() as database:
        database.register("source", columns)
        try:
            database.execute(
                f"COPY (SELECT {selected} FROM source) TO $path ({options})",
                {"path": str(path.absolute()), **parameters},
            )
        except duckdb.IOException as error:
            raise InputError(f"cannot write {path}: {error}") from None
