"""palate export"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "what",
        choices=("all", "rows", "users"),
        help="everything that is stored, the ranker's training rows, or each user's vector and "
        "inferred traits",
    )
    parser.add_argument(
        "target",
        type=Path,
        metavar="OUT",
        help="for all, a new folder; otherwise a .parquet file, which is replaced if it exists",
    )
    parser.epilog = "It can run beside a server."


def run(arguments: Namespace) -> None:
    if arguments.what == "all":
        from palate.training.exports.everything import export_all as export
    elif arguments.what == "rows":
        from palate.training.exports.rows import export_rows as export
    else:
        from palate.training.exports.users import export_users as export

    export(arguments.data, arguments.target)
