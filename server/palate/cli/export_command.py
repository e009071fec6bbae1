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
        from palate.training.exports.everything import export_all

        export_all(arguments.data, arguments.target)
        return
    from palate.training.exports.rows import export_rows, export_users

    export = export_rows if arguments.what == "rows" else export_users
    export(arguments.data, arguments.target)
