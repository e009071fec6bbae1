"""palate import"""

import io
import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from palate.ingest.options import DATE_ORDERS, TIME_UNITS

if TYPE_CHECKING:
    from palate.ingest.report import ImportSummary


def add_arguments(parser: ArgumentParser) -> None:
    for kind, columns in (
        (
            "items",
            "item_id, title, text, categories, author_id, created, expires, hidden, vector, "
            "image, video",
        ),
        ("users", "user_id, age, gender"),
        ("events", "user_id, item_id, timestamp, action, value, rating, event_id, query"),
        ("follows", "user_id, author_id, kind"),
        ("graph", "head, relation, tail"),
        ("reviews", "user_id, item_id, rating, text, timestamp"),
    ):
        parser.add_argument(
            f"--{kind}",
            type=Path,
            action="extend",
            nargs="+",
            metavar="FILE",
            help=f"CSV, TSV, JSON Lines or Parquet with {columns}",
        )
    parser.add_argument(
        "--replace-graph",
        action="store_true",
        help="drop the triples of earlier imports; without --graph, that leaves none",
    )
    parser.add_argument(
        "--column",
        type=partial(_pair, "FIELD=HEADER, as in item_id=isbn"),
        action="append",
        default=[],
        metavar="FIELD=HEADER",
        help="read a field from a column of another name, as in item_id=isbn",
    )
    parser.add_argument(
        "--action",
        type=partial(_pair, "YOURS=OURS, as in view=impression"),
        action="append",
        default=[],
        metavar="YOURS=OURS",
        help="read one of the files' actions as another, as in view=impression",
    )
    parser.add_argument("--encoding", default="utf-8", help="of text files (default: utf-8)")
    parser.add_argument(
        "--skip-bad-rows", action="store_true", help="skip and list bad rows instead of stopping"
    )
    parser.add_argument(
        "--plain-quotes", action="store_true", help="in CSV and TSV, quotes are ordinary text"
    )
    parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read 01/02/2024")
    parser.add_argument(
        "--time-unit", choices=TIME_UNITS, help="of times that are numbers (default: by their size)"
    )
    parser.add_argument(
        "--time-zone", default="UTC", metavar="ZONE", help="of times without one (default: UTC)"
    )
    parser.add_argument(
        "--rating-scale", type=float, metavar="TOP", help="the top rating (default: 5 or 10)"
    )


def run(arguments: Namespace) -> None:
    from palate.ingest.importer import import_files

    summary = import_files(
        arguments.data,
        items=arguments.items,
        users=arguments.users,
        events=arguments.events,
        follows=arguments.follows,
        graph=arguments.graph,
        reviews=arguments.reviews,
        replace_graph=arguments.replace_graph,
        columns=dict(arguments.column),
        actions={theirs.lower(): ours for theirs, ours in arguments.action},
        encoding=arguments.encoding,
        skip_bad_rows=arguments.skip_bad_rows,
        plain_quotes=arguments.plain_quotes,
        date_order=arguments.date_order,
        time_unit=arguments.time_unit,
        time_zone=arguments.time_zone,
        rating_scale=arguments.rating_scale,
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the summary quotes users' text
    _show(summary)
    print(f"Next: palate train --data {shlex.quote(str(arguments.data))}")


def _pair(form: str, text: str) -> tuple[str, str]:
    name, _, meaning = text.partition("=")
    if not name or not meaning:
        raise ArgumentTypeError(f"write {form}")
    return name.strip(), meaning.strip()


def _show(summary: "ImportSummary") -> None:
    from palate.ingest.rules import format_time

    counts = (
        (summary.items, "item"),
        (summary.users, "user"),
        (summary.relations, "relation"),
        (summary.triples, "triple"),
        (summary.reviews, "review"),
        (summary.events, "event"),
    )
    imported = ", ".join(_count(number, noun) for number, noun in counts if number)
    print(f"Imported {imported or 'nothing new'}.")
    if summary.repeats:
        print(f"Left out {_count(summary.repeats, 'repeated event')}.")
    if summary.first_time is not None and summary.last_time is not None:
        actions = ", ".join(f"{count:,} {name}" for name, count in summary.actions.most_common())
        print(f"Actions read: {actions}.")
        print(f"Times: {format_time(summary.first_time)} to {format_time(summary.last_time)} UTC.")
    for note in summary.notes:
        print(note)
    if summary.marked:
        print(f"Marked {_count(summary.marked, 'item')}, imported without an image or a video:")
        for message in summary.first_marked:
            print(f"  {message}")
        if more := summary.marked - len(summary.first_marked):
            print(f"  and {more:,} more, which ListMarkedItems lists")
    if summary.skipped:
        print(f"Skipped {_count(summary.skipped, 'bad row')}, listed in {summary.skipped_list}:")
        for message in summary.first_skipped:
            print(f"  {message}")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
