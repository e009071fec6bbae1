"""Files into the log, all or nothing."""

import io
import shutil
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from palate.config import load_settings
from palate.errors import InputError
from palate.ingest.columns import check_overrides
from palate.ingest.entity_files import ItemReader, user_records
from palate.ingest.event_files import event_records
from palate.ingest.options import DATE_ORDERS, TIME_UNITS, ImportOptions
from palate.ingest.report import ImportSummary
from palate.ingest.rules import MAX_FLOAT
from palate.ingest.tables import Workspace, connect
from palate.progress import progress_bar
from palate.records import Events, Items, Record, Users, wall_clock
from palate.state.writes import Receipt, vector_length, write_all_or_nothing
from palate.storage.store import Store

Files = Path | str | Sequence[Path | str] | None

SKIPPED_FILE = "skipped-rows.txt"
_SCRATCH_FOLDER = "import.tmp"


def import_files(
    data: Path,
    *,
    items: Files = None,
    users: Files = None,
    events: Files = None,
    columns: Mapping[str, str] | None = None,
    now: int | None = None,
    **options: Any,
) -> ImportSummary:
    """Import one or several files of each kind. `options` are the fields of ImportOptions."""
    chosen = ImportOptions(columns or {}, **options)
    _check_options(chosen)
    item_paths, user_paths, event_paths = _paths(items), _paths(users), _paths(events)
    if not (item_paths or user_paths or event_paths):
        raise InputError("nothing to import; pass --items, --users or --events")
    actions = load_settings(data).actions
    summary = ImportSummary()

    def records(stack: ExitStack) -> Generator[Record, None, None]:
        # This runs under the import lock, which makes the scratch folder ours.
        with ExitStack() as files:
            work = _workspace(files, data, chosen, wall_clock() if now is None else now, summary)
            reader = ItemReader(work, vector_length(Store(data)))
            for path in item_paths:
                for item_record in reader.records(path):
                    summary.items += len(item_record.items)
                    yield item_record
            for path in user_paths:
                for user_record in user_records(work, path):
                    summary.users += len(user_record.users)
                    yield user_record
            yield from event_records(work, event_paths, actions)
            _check_outcome(work)
        total = summary.items + summary.users + summary.actions.total()
        bars.append(stack.enter_context(progress_bar("writing", total, " rows")))

    def on_written(record: Record, receipt: Receipt) -> None:
        if isinstance(record, Events):
            summary.events += len(record.table) - receipt.repeats
            summary.repeats += receipt.repeats
        bars[0].update(_row_count(record))

    bars: list[Any] = []
    with ExitStack() as stack:
        write_all_or_nothing(data, stack.enter_context(closing(records(stack))), on_written)
    return summary


def _row_count(record: Record) -> int:
    if isinstance(record, Events):
        return len(record.table)
    if isinstance(record, Users):
        return len(record.users)
    return len(record.items if isinstance(record, Items) else record.item_ids)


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


def _workspace(
    stack: ExitStack, data: Path, options: ImportOptions, now: int, summary: ImportSummary
) -> Workspace:
    scratch = data / _SCRATCH_FOLDER
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    stack.callback(shutil.rmtree, scratch, ignore_errors=True)
    (data / SKIPPED_FILE).unlink(missing_ok=True)
    listing = None
    if options.skip_bad_rows:
        listing = stack.enter_context(
            (scratch / SKIPPED_FILE).open("w", encoding="utf-8", errors="backslashreplace")
        )
    sql = stack.enter_context(connect(scratch, options.time_zone))
    return Workspace(sql, scratch, options, now, summary, listing)


def _check_outcome(work: Workspace) -> None:
    summary = work.summary
    for field, name in work.options.columns.items():
        if field not in work.used_overrides:
            raise InputError(
                f"--column {field}={name}: no file that has the field {field} has a column "
                f"{name!r}; check its spelling"
            )
    if summary.skipped:
        if not (summary.items or summary.users or summary.actions):
            raise InputError(f"every row is bad, beginning with {summary.first_skipped[0]}")
        summary.skipped_list = (work.scratch / SKIPPED_FILE).rename(
            work.scratch.parent / SKIPPED_FILE
        )
