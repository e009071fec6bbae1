"""palate backup"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "backups", type=Path, metavar="FOLDER", help="each backup is a new folder in it"
    )
    parser.add_argument("--keep", type=int, metavar="N", help="then remove all but the latest N")
    parser.epilog = "It can run beside a server. Give each installation a FOLDER of its own."


def run(arguments: Namespace) -> None:
    if arguments.keep is not None and arguments.keep < 1:
        raise InputError("--keep must be at least 1")
    from palate.state.backup import back_up

    done = back_up(arguments.data, arguments.backups, arguments.keep or 0)
    print(f"Wrote {done.folder}")
    if done.missing_media:
        print(f"Items' files that the data folder has lost: {done.missing_media:,}.")
