"""Files into the log, all or nothing."""

import io
import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import duckdb

from palate.config import load_settings
from palate.errors import InputError, UnavailableError, gist
from palate.ingest.columns import check_overrides
from palate.ingest.entity_files import ItemReader, user_records
from palate.ingest.event_files import event_records
from palate.ingest.graph_files import triple_records
from palate.ingest.options import DATE_ORDERS, TIME_UNITS, ImportOptions
from palate.ingest.relation_files import relation_records
from palate.ingest.report import ImportSummary
from palate.ingest.rules import MAX_FLOAT, known_action
from palate.ingest.tables import Workspace, connect
from palate.progress import progress_bar
from palate.records import Events, Items, Record, Relations, Reviews, Triples, Users, wall_clock
from palate.state.compaction import SKIPPED_FILE
from palate.state.writes import vector_length, write_all_or_nothing
from palate.storage.opening import open_store
from palate.storage.store import Receipt

Files = Path | str | Sequence[Path | str] | None

_SCRATCH_FOLDER = "import.tmp"


def import_files(
    data: Path,
    *,
    items: Files = None,
    users: Files = None,
    events: Files = None,
    follows: Files = None,
    graph: Files = None,
    reviews: Files = None,
    columns: Mapping[str, str] | None = None,
    now: int | None = None,
    **options: Any,
) -> ImportSummary:
    """Import one or several files of each kind. `options` are the fields of ImportOptions."""
    chosen = ImportOptions(columns or {}, **options)
    _check_options(chosen)
    paths = [_paths(files) for files in (items, users, events, follows, graph, reviews)]
    item_paths, user_paths, event_paths, follow_paths, graph_paths, review_paths = paths
    if not (any(paths) or chosen.replace_graph):
        raise InputError(
            "nothing to import; pass --items, --users, --events, --follows, --graph or --reviews"
        )
    actions = load_settings(data).actions
    for action in chosen.actions.values():
        known_action(action, actions)
    summary = ImportSummary()

    def checked_records() -> Generator[Record, None, None]:
        # This runs under the import lock, which makes the scratch folder ours.
        with _workspace(data, chosen, wall_clock() if now is None else now, summary) as work:
            reader = ItemReader(work, data, vector_length(open_store(data)))
            for path in item_paths:
                yield from reader.records(path)
            for path in user_paths:
                yield from user_records(work, path)
            yield from relation_records(work, follow_paths)
            yield from triple_records(work, graph_paths)
            yield from event_records(work, event_paths, review_paths, actions)
            _check_outcome(work)
        bar.reset(work.good_rows)
        bar.set_description("writing")

    def count(record: Record, receipt: Receipt) -> None:
        if isinstance(record, Items):
            summary.items += len(record.items)
        elif isinstance(record, Users):
            summary.users += len(record.users)
        elif isinstance(record, Relations):
            summary.relations += len(record.table)
        elif isinstance(record, Triples):
            summary.triples += len(record.triples)
        elif isinstance(record, Reviews):
            summary.reviews += len(record.reviews)
        elif isinstance(record, Events):
            summary.events += len(record.table) - receipt.repeats
            summary.repeats += receipt.repeats
        written = summary.items + summary.users + summary.relations + summary.events
        bar.update(written + summary.triples + summary.reviews + summary.repeats - bar.n)

    with progress_bar("importing", unit=" rows") as bar, closing(checked_records()) as records:
        write_all_or_nothing(data, records, count)
    return summary


def _paths(files: Files) -> list[Path]:
    paths = [Path(files)] if isinstance(files, Path | str) else list(map(Path, files or []))
    for path in paths:
        if not path.exists() or path.is_dir():
            raise InputError(f"{path} is not a file; check the path")
    return paths


def _check_options(options: ImportOptions) -> None:
    check_overrides(options.columns)
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding)
    except LookupError:
        raise InputError(
            f"--encoding {options.encoding} is unknown; use a name such as utf-8, utf-16 or cp1252"
        ) from None
    try:
        ZoneInfo(options.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"--time-zone {options.time_zone} is unknown; use a name such as Europe/Paris"
        ) from None
    if options.date_order not in (None, *DATE_ORDERS):
        raise InputError(f"--date-order must be one of {', '.join(DATE_ORDERS)}")
    if options.time_unit not in (None, *TIME_UNITS):
        raise InputError(f"--time-unit must be one of {', '.join(TIME_UNITS)}")
    if options.rating_scale is not None and not 0 < options.rating_scale < MAX_FLOAT:
        raise InputError("--rating-scale must be the top rating, such as 5 or 10")


@contextmanager
def _workspace(
    data: Path, options: ImportOptions, now: int, summary: ImportSummary
) -> Iterator[Workspace]:
    scratch = data / _SCRATCH_FOLDER
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    (data / SKIPPED_FILE).unlink(missing_ok=True)
    try:
        with (
            (scratch / SKIPPED_FILE).open("w", encoding="utf-8", errors="replace") as listing,
            connect(scratch, options.time_zone) as sql,
        ):
            yield Workspace(
                sql, scratch, options, now, summary, listing if options.skip_bad_rows else None
            )
    except duckdb.OutOfMemoryException as error:
        raise UnavailableError(
            f"the import ran out of memory or disk ({gist(error)}); "
            "free some, or import smaller files"
        ) from None
    except duckdb.IOException as error:
        raise UnavailableError(f"{error}; check the free space in {data}") from None
    except RuntimeError as error:
        # This is how DuckDB passes on a Ctrl-C.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check_outcome(work: Workspace) -> None:
    summary = work.summary
    for field, name in work.options.columns.items():
        if field not in work.used_overrides:
            raise InputError(
                f"--column {field}={name}: no file that has the field {field} has a column "
                f"{name!r}; check its spelling"
            )
    if summary.skipped:
        if not work.good_rows:
            raise InputError(f"every row is bad, beginning with {summary.first_skipped[0]}")
        summary.skipped_list = (work.scratch / SKIPPED_FILE).rename(
            work.scratch.parent / SKIPPED_FILE
        )
