"""Items files and users files into records."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from palate.errors import InputError
from palate.ingest import rules
from palate.ingest.columns import ITEMS, USERS, plain
from palate.ingest.media_paths import adopt_media_columns, stored_file
from palate.ingest.spellings import is_absent, read_number
from palate.ingest.tables import Source, Workspace, load_source
from palate.ingest.times import UNREADABLE, add_times, unreadable_time
from palate.progress import progress_bar
from palate.records import MEDIA_KINDS, Item, Items, User, Users
from palate.storage.media import Intake

Entity = TypeVar("Entity", Item, User)

_RECORD_ROWS = 10_000
_RECORD_BYTES = 8 << 20
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
_PYTHON_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_PYTHON_STRING})[,\s]*)+\]")
_split_numbers = re.compile(r"""[^\s,;|"'\[\](){}]+""").findall


class ItemReader:
    """Reads items files, and holds their vectors to one length."""

    def __init__(self, work: Workspace, data: Path, vector_length: int | None) -> None:
        self._work, self._data = work, data
        self._paths: list[tuple[Item, list[str]]] = []  # of the good rows since the last record
        self._vector_length = vector_length

    def records(self, path: Path) -> Iterator[Items]:
        source = load_source(self._work, path, ITEMS)
        adopt_media_columns(self._work, source, path.parent)
        add_times(self._work, source, "created")
        add_times(self._work, source, "expires")
        texts = ("item_id", "title", "text", "categories", "author_id", "hidden", "vector")
        columns = [source.text(name) for name in texts]
        for name in ("created", "expires"):
            columns.append(f"{name}_us")
            columns.append(f"if({name}_us = {UNREADABLE}, {source.text(name)}, '')")
        columns += [source.text(kind) for kind in MEDIA_KINDS]
        for items in _entities(self._work, source, "item", columns, self._item):
            if self._paths:
                self._store_files(path.parent)
            yield Items(items, from_file=True, keeps_hides="hidden" not in source.fields)

    def _item(self, cells: tuple[Any, ...], attributes: dict[str, str]) -> Item:
        item_id, title, text, categories, author_id, hidden, vector, *rest = cells
        created, bad_created, expires, bad_expires, image, video = rest
        if bad_created:
            raise InputError(unreadable_time(bad_created, "created"))
        if bad_expires:
            raise InputError(unreadable_time(bad_expires, "expires"))
        item = Item(
            item_id,
            title,
            text,
            rules.distinct_categories(_names(categories)),
            author_id,
            created,
            expires,
            bool(hidden) and _boolean(hidden),
            _vector(vector),
            attributes,
        )
        rules.check_item(item, self._work.now)
        self._vector_length = rules.check_vector_length(item.vector, self._vector_length)
        if image or video:
            self._paths.append((item, [image, video]))
        return item

    def _store_files(self, folder: Path) -> None:
        with (
            Intake(self._data) as intake,
            progress_bar("copying", len(self._paths), " items") as bar,
        ):
            for item, cells in self._paths:
                reasons = []
                for kind, cell in zip(MEDIA_KINDS, cells, strict=True):
                    media = stored_file(intake, kind, cell, folder)
                    setattr(item, kind, media)
                    if media and media.problem:
                        reasons.append(f"{kind} {media.problem}")
                if reasons:
                    self._work.summary.mark(item.item_id, reasons)
                bar.update()
        self._paths.clear()


def user_records(work: Workspace, path: Path) -> Iterator[Users]:
    source = load_source(work, path, USERS)
    columns = [source.text(name) for name in ("user_id", "age", "gender")]
    return map(Users, _entities(work, source, "user", columns, _user))


def _user(cells: tuple[Any, ...], attributes: dict[str, str]) -> User:
    user_id, age, gender = cells
    years = 0 if is_absent(age) else read_number(age, "age")
    return rules.checked_user(user_id, years, "" if is_absent(gender) else gender, attributes)


def _entities(
    work: Workspace,
    source: Source,
    noun: str,
    columns: list[str],
    make: Callable[[tuple[Any, ...], dict[str, str]], Entity],
) -> Iterator[list[Entity]]:
    """The good rows, a record's worth at a time. The first of `columns` is the id."""
    further: dict[str, str] = source.further
    fixed = len(columns)
    selected = ", ".join(
        f"{column} AS v{place}" for place, column in enumerate([*columns, *further.values()])
    )
    total = _note_suspect_rows(work, source, noun, columns[0])
    with progress_bar(f"checking {noun}s", total, " rows") as bar:
        for first, last in _line_ranges(work, source):
            table = work.sql.execute(
                f"SELECT line, {selected} FROM source WHERE line BETWEEN ? AND ? ORDER BY line",
                [first, last],
            ).fetchnumpy()
            lines = table.pop("line").tolist()
            cells = [column.tolist() for column in table.values()]
            entities = []
            for line, row in zip(lines, zip(*cells, strict=True), strict=True):
                attributes = {n: v for n, v in zip(further, row[fixed:], strict=True) if v}
                try:
                    entities.append(make(row[:fixed], attributes))
                except InputError as error:
                    named = f"{noun} {rules.quoted(row[0])}: " if row[0] else ""
                    source.bad_rows.add(line, f"{named}{error}")
            bar.update(len(lines))
            work.good_rows += len(entities)
            if entities:
                yield entities


def _note_suspect_rows(work: Workspace, source: Source, noun: str, id_column: str) -> int:
    """Returns the number of rows."""
    path = source.bad_rows.path
    total, distinct, last_id = work.row(
        f"SELECT count(*), count(DISTINCT {id_column}), arg_max({id_column}, line) FROM source"
    )
    if total > distinct:
        work.summary.note(
            f"{path}: {total - distinct:,} of the rows repeat an earlier {noun}_id; "
            "the last row of each id counts."
        )
    if total and plain(last_id) in ("total", "totals", "grandtotal", "sum"):
        work.summary.note(f"{path}: the last {noun}, {last_id!r}, looks like a row of totals.")
    return total


def _line_ranges(work: Workspace, source: Source) -> list[tuple[int, int]]:
    sizes = [f"strlen(c{place})" for place in range(len(source.header))]
    if source.has_typed_vector:
        sizes[source.fields["vector"][0]] = f"4 * coalesce(len({source.text('vector')}), 0)"
    return work.sql.execute(
        f"""SELECT min(line), max(line) FROM (
                SELECT line, sum(greatest(size, {_RECORD_BYTES // _RECORD_ROWS})) OVER (
                    ORDER BY line ROWS UNBOUNDED PRECEDING) // {_RECORD_BYTES} AS record
                FROM (SELECT line, list_sum([{", ".join(sizes)}]) AS size FROM source))
            GROUP BY record ORDER BY record"""
    ).fetchall()


def _names(text: str) -> list[str]:
    """Names split on a bar, or listed as JSON or pandas writes them."""
    if text.startswith("["):
        with suppress(msgspec.DecodeError, RecursionError):
            return list(_flattened(msgspec.json.decode(text)))
        if _PYTHON_LIST.fullmatch(text):
            return [
                re.sub(r"\\(['\"\\])", r"\1", s[1:-1]) for s in re.findall(_PYTHON_STRING, text)
            ]
    return text.split("|")


def _flattened(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for inner in value:
            yield from _flattened(inner)
    elif isinstance(value, dict):
        raise InputError("categories holds objects; list plain names")
    elif value is not None:
        yield str(value)


def _boolean(text: str) -> bool:
    word = text.strip().lower()
    if word not in _BOOLEANS and not is_absent(word):
        raise InputError(f"hidden is {rules.quoted(text)}; write true or false")
    return _BOOLEANS.get(word, False)


def _vector(cell: Any) -> bytes:
    if isinstance(cell, np.ndarray):
        return rules.packed_vector(cell if type(cell) is np.ndarray else np.ma.filled(cell, np.nan))
    if not cell or is_absent(cell):
        return b""
    try:
        numbers = list(map(float, _split_numbers(cell)))
    except ValueError as error:
        raise InputError(f"vector: {error}; write it like [0.1, -0.2]") from None
    return rules.packed_vector(numbers)
