"""CSV, TSV and JSON Lines into rows of cells, each with the line it starts on.

DuckDB's own CSV reader cannot say which line a row came from, so rows are split here.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TextIO

import msgspec

from palate.errors import InputError
from palate.ingest.columns import FileKind, candidates, missing_ids, names_ids, plain
from palate.ingest.options import ImportOptions
from palate.ingest.report import BadRows

Row = tuple[int, list[Any]]

_DELIMITERS = ",\t;|"
_HEADER_SEARCH_LINES = 100
_MAX_CELL_CHARACTERS = 4 << 20
_MAX_JSON_KEYS = 2000
# Fractions stay text, so that the id 7.0 is not the id 7.
_decode_object = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode
# Python writes these bare words, which are not JSON.
_NON_NUMBERS = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}
_STRING_OR_NON_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"?|NaN|-?Infinity')


def wrong_encoding(options: ImportOptions) -> str:
    return (
        f"this is not {options.encoding} text; name the file's encoding, "
        "as in --encoding cp1252 or --encoding utf-16"
    )


def split_rows(
    text: TextIO, kind: FileKind, options: ImportOptions, bad_rows: BadRows
) -> tuple[list[str], Iterator[Row]]:
    """The header and the rows. For JSON Lines, the header grows while the rows are read."""
    head = list(islice(text, _HEADER_SEARCH_LINES))
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    opening = "".join(head).lstrip()
    if not opening:
        raise InputError(f"{bad_rows.path} is empty; export it again, or leave it out")
    if opening.startswith("{"):
        header: list[str] = []
        return header, _json_rows(chain(head, text), header, options, bad_rows)
    if opening.startswith("[") and opening[1:].lstrip().startswith("{"):
        raise InputError(
            f"{bad_rows.path} is one JSON array; write one object a line, as `jq -c '.[]'` does"
        )
    if "\0" in opening[:4]:
        raise InputError(f"{bad_rows.path}: {wrong_encoding(options)}")
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    line, delimiter, header = _find_header(head, kind, options, bad_rows)
    lines = chain(head[line:], text)
    rows = _delimited_rows(lines, line, delimiter, header, options.plain_quotes, bad_rows)
    if _is_padded(header):
        rows = ((line, [cell.strip() for cell in cells]) for line, cells in rows)
    return [name.strip() for name in header], rows


def _is_padded(header: list[str]) -> bool:
    """Spaces belong to an id, unless the header shows that the file pads its cells."""
    return any(name != name.strip() for name in header)


def _find_header(
    head: list[str], kind: FileKind, options: ImportOptions, bad_rows: BadRows
) -> tuple[int, str, list[str]]:
    splits = []
    for line, content in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                splits.append((line, delimiter, next(csv.reader([content], delimiter=delimiter))))
    splits.sort(key=lambda split: (split[0], -len(split[2])))
    headers = [split for split in splits if names_ids(split[2], kind, options.columns)]
    if headers:
        # A title such as "Item" above the table names an id too, but has fewer columns.
        return max(
            headers,
            key=lambda each: (len(candidates(each[2], kind, options.columns)), len(each[2])),
        )
    closest = max(
        (cells for _, _, cells in splits if cells),
        key=lambda cells: (len(cells) > 1, len(candidates(cells, kind, options.columns))),
        default=[],
    )
    raise InputError(f"{bad_rows.path}: {missing_ids(closest, kind, options.columns)}")


def _delimited_rows(
    lines: Iterator[str],
    header_line: int,
    delimiter: str,
    header: list[str],
    plain_quotes: bool,
    bad_rows: BadRows,
) -> Iterator[Row]:
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        strict=True,
        skipinitialspace=_is_padded(header),
        quoting=csv.QUOTE_NONE if plain_quotes else csv.QUOTE_MINIMAL,
    )
    width = len(header)
    named = max(place for place, name in enumerate(header, 1) if plain(name))
    first = line = header_line + 1
    while True:
        try:
            for cells in reader:
                # Blank rows and the repeated headers of joined exports hold no data.
                if "".join(cells).strip() and cells != header:
                    if len(cells) == width or (len(cells) >= named and not any(cells[width:])):
                        yield line, cells
                    else:
                        bad_rows.add(line, _wrong_width(len(cells), width, delimiter))
                line = first + reader.line_num
            return
        except csv.Error as error:
            last = first + reader.line_num - 1
            cause = (
                f"a quoted field does not end properly ({error}); close it and double the "
                "quotes inside it, or pass --plain-quotes if quotes are ordinary text"
            )
            if last > line:
                # Where the rows in between begin is unknown, so they cannot be skipped one by one.
                raise InputError(f"{bad_rows.place(line)} to {last}: {cause}") from None
            bad_rows.add(line, cause)
            line = last + 1


def _wrong_width(found: int, width: int, delimiter: str) -> str:
    remedy = f"quote fields that hold {delimiter!r}" if found > width else "add the missing ones"
    return f"the header has {width} fields and this row has {found}; {remedy}"


def _json_rows(
    lines: Iterator[str], header: list[str], options: ImportOptions, bad_rows: BadRows
) -> Iterator[Row]:
    places: dict[str, int] = {}
    for line, content in enumerate(lines, 1):
        if content.isspace():
            continue
        if "NaN" in content or "Infinity" in content:
            content = _STRING_OR_NON_NUMBER.sub(lambda m: _NON_NUMBERS.get(m[0], m[0]), content)
        try:
            entry = _decode_object(content)
        except UnicodeError:
            bad_rows.add(line, wrong_encoding(options))
            continue
        except (msgspec.DecodeError, RecursionError) as error:
            bad_rows.add(line, f"{error}; write one whole JSON object a line")
            continue
        if list(entry) == header:
            yield line, list(entry.values())
            continue
        for name in entry:
            if name not in places:
                if len(places) == _MAX_JSON_KEYS:
                    raise InputError(
                        f"{bad_rows.place(line)}: the file has over {_MAX_JSON_KEYS:,} different "
                        "keys; use the same keys on every line"
                    )
                places[name] = _place_of_key(name, entry, header)
        cells = [None] * len(header)
        for name, value in entry.items():
            cells[places[name]] = value
        yield line, cells


def _place_of_key(name: str, entry: dict[str, Any], header: list[str]) -> int:
    """Lines may spell one key in several ways. A key that is really new joins the header."""
    wanted = plain(name)
    for place, known in enumerate(header):
        if known not in entry and plain(known) == wanted:
            return place
    header.append(name)
    return len(header) - 1
