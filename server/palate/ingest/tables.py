"""Any input file into a DuckDB table of text. Nothing from a file is ever part of the SQL."""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import duckdb
import msgspec
import numpy as np
from numpy.typing import DTypeLike

from palate.errors import InputError, gist
from palate.ingest.columns import FileKind, match_fields, plain
from palate.ingest.duck import MEMORY_LIMIT, open_duckdb
from palate.ingest.options import ImportOptions
from palate.ingest.report import BadRows, ImportSummary
from palate.ingest.text_files import Row, split_rows, wrong_encoding
from palate.progress import progress_bar

_ROWS_PER_WRITE = 500
_LIST_OF_FLOATS = re.compile(r"(FLOAT|DOUBLE)\[\d*\]")
_encode_lines = msgspec.json.Encoder().encode_lines


@dataclass
class Workspace:
    """What the files of one import share."""

    sql: duckdb.DuckDBPyConnection
    scratch: Path
    options: ImportOptions
    now: int
    summary: ImportSummary
    listing: TextIO | None
    good_rows: int = 0
    used_overrides: set[str] = field(default_factory=set)

    def row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self.sql.execute(query, parameters).fetchall()[0]

    def batches(self, query: str, *parameters: object) -> Iterator[list[tuple[Any, ...]]]:
        with self.sql.cursor() as cursor:
            cursor.execute(query, parameters)
            while rows := cursor.fetchmany(2048):
                yield rows

    def translate(self, table: str, function: Callable[[str], object], dtype: DTypeLike) -> None:
        """Make the table `translated`: each `text` of `table` beside the function's `result`."""
        batches = self.batches(f"SELECT text FROM {table} ORDER BY rowid")
        results = np.fromiter((function(text) for batch in batches for (text,) in batch), dtype)
        self.sql.register("results", {"result": results})
        self.sql.execute(
            f"CREATE OR REPLACE TABLE translated AS SELECT text, result FROM {table} "
            "POSITIONAL JOIN results"
        )
        self.sql.unregister("results")


@dataclass
class Source:
    """The file now in the table `source`, which has `line` and a column `cN` for each place."""

    header: list[str]
    fields: dict[str, list[int]]
    bad_rows: BadRows
    has_typed_vector: bool

    def text(self, field: str) -> str:
        """SQL for a field's text, which is empty when absent."""
        columns = [f"c{place}" for place in self.fields.get(field, [])]
        return " || ' ' || ".join(columns) or "''"

    def title(self, field: str) -> str:
        return " and ".join(self.header[place] for place in self.fields.get(field, [])) or field

    @property
    def further(self) -> dict[str, str]:
        """The SQL name of each named column that is none of our fields."""
        used = {place for places in self.fields.values() for place in places}
        return {
            name: f"c{place}"
            for place, name in enumerate(self.header)
            if place not in used and plain(name)
        }


def connect(scratch: Path, time_zone: str) -> duckdb.DuckDBPyConnection:
    sql = open_duckdb(memory_limit=MEMORY_LIMIT, temp_directory=str(scratch))
    sql.execute("SET GLOBAL TimeZone = ?", [time_zone])
    return sql


def load_source(work: Workspace, path: Path, kind: FileKind) -> Source:
    bad_rows = BadRows(path, work.summary, work.listing)
    # DuckDB reads names as patterns, so it only ever sees this one.
    copy = work.scratch / "input"
    copy.unlink(missing_ok=True)
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            magic = stream.peek(4)[:4]
            if magic == b"PK\x03\x04":
                raise InputError(f"{path} is a workbook or a zip archive; save the table as CSV")
            if magic != b"PAR1":
                # Escaping lets the error name the row that holds a bad byte.
                text = io.TextIOWrapper(stream, work.options.encoding, "surrogateescape", "")
                return _load_text(work, text, copy, kind, bad_rows)
            if stream is raw and path.is_file():
                copy.symlink_to(path.resolve())
            else:
                with copy.open("wb") as target:
                    shutil.copyfileobj(stream, target)
            return _load_parquet(work, copy, kind, bad_rows)
    except UnicodeError:
        raise InputError(f"{path}: {wrong_encoding(work.options)}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, duckdb.Error) as error:
        if isinstance(error, duckdb.OutOfMemoryException):
            raise
        cause = gist(error).replace(str(copy), str(path))
        raise InputError(f"{path} cannot be read ({cause}); export it again") from None
    finally:
        copy.unlink(missing_ok=True)


def _load_text(
    work: Workspace, text: TextIO, copy: Path, kind: FileKind, bad_rows: BadRows
) -> Source:
    header, rows = split_rows(text, kind, work.options, bad_rows)
    "".join(header).encode()  # raises if a name holds an escaped byte
    with copy.open("wb") as target, progress_bar(bad_rows.path.name, unit=" rows") as bar:
        while batch := list(islice(rows, _ROWS_PER_WRITE)):
            target.write(_json_lines(batch, work.options, bad_rows))
            bar.update(len(batch))
    fields = _match(work, header, kind, bad_rows.path)
    cells = ", ".join(f"coalesce(c[{place + 1}], '') AS c{place}" for place in range(len(header)))
    work.sql.execute(
        f"CREATE OR REPLACE TABLE source AS SELECT n AS line, {cells} FROM read_json(?, "
        "format = 'newline_delimited', columns = {n: 'BIGINT', c: 'VARCHAR[]'}, "
        "hive_partitioning = false)",
        [str(copy)],
    )
    return Source(header, fields, bad_rows, has_typed_vector=False)


def _json_lines(rows: list[Row], options: ImportOptions, bad_rows: BadRows) -> bytes:
    try:
        return _encode_lines([{"n": line, "c": cells} for line, cells in rows])
    except UnicodeEncodeError:
        if len(rows) > 1:
            return b"".join(_json_lines([row], options, bad_rows) for row in rows)
        bad_rows.add(rows[0][0], wrong_encoding(options))
        return b""


def _load_parquet(work: Workspace, copy: Path, kind: FileKind, bad_rows: BadRows) -> Source:
    bad_rows.unit = "row"
    file = "read_parquet(?, hive_partitioning = false)"
    described = work.sql.execute(f"DESCRIBE FROM {file}", [str(copy)]).fetchall()
    header = [column[0] for column in described]
    fields = _match(work, header, kind, bad_rows.path)
    cells, has_typed_vector = [], False
    for place, (_, stored_type, *_) in enumerate(described):
        cell = f"#{place + 1}"
        if [place] == fields.get("vector") and _LIST_OF_FLOATS.fullmatch(stored_type):
            has_typed_vector = True
        elif stored_type in ("FLOAT", "DOUBLE"):
            cell = f"coalesce(nullif({cell}, 'nan')::VARCHAR, '')"
        elif stored_type == "BLOB":
            cell = f"coalesce(try(decode({cell})), hex({cell}), '')"
        elif stored_type.endswith("]") or stored_type.startswith(("STRUCT", "MAP")):
            cell = f"coalesce(to_json({cell})::VARCHAR, '')"
        else:
            cell = f"coalesce({cell}::VARCHAR, '')"
        cells.append(f"{cell} AS c{place}")
    work.sql.execute(
        f"CREATE OR REPLACE TABLE source AS SELECT row_number() OVER () AS line, "
        f"{', '.join(cells)} FROM {file}",
        [str(copy)],
    )
    return Source(header, fields, bad_rows, has_typed_vector)


def _match(work: Workspace, header: list[str], kind: FileKind, path: Path) -> dict[str, list[int]]:
    overrides = work.options.columns
    try:
        fields = match_fields(header, kind, overrides)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    work.used_overrides.update(
        name
        for name, places in fields.items()
        if name in overrides and plain(header[places[0]]) == plain(overrides[name])
    )
    return fields
