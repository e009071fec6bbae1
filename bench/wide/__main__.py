"""python -m bench.wide FOLDER [--only NAME...] [--inputs NAME...]"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

from bench.wide.inputs import INPUTS
from bench.wide.table import duration, keep, kept, markdown

# Each has `measure(folder, inputs, wanted) -> Iterator[Row]`, where `wanted` takes a row's name.
_HALVES = ("commands", "calls")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time every call and command, and print a table.")
    parser.add_argument("folder", type=Path, help="keeps the inputs and the results")
    parser.add_argument(
        "--only",
        nargs="*",
        default=_HALVES,
        metavar="NAME",
        help="`commands`, `calls`, or words that start a row's name; none just prints the table",
    )
    parser.add_argument("--inputs", nargs="+", default=list(INPUTS), choices=INPUTS)
    arguments = parser.parse_args()
    folder, only = arguments.folder.resolve(), tuple(arguments.only)
    table = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that what servers print stays out of the table
    for half in _HALVES:
        starts = ("",) if half in only else tuple(set(only) - set(_HALVES))
        if not starts:
            continue

        def wanted(what: str, starts: tuple[str, ...] = starts) -> bool:
            return what.removeprefix("palate ").startswith(starts)

        for row in import_module(f"bench.wide.{half}").measure(folder, arguments.inputs, wanted):
            keep(folder, row)
            print(f"{row.what}, {row.input}: {duration(row.seconds)}", file=sys.stderr)
    print(markdown(kept(folder)), file=table, flush=True)


if __name__ == "__main__":
    main()
