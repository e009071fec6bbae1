"""palate export"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "what",
        choices=("rows", "users"),
        help="the ranker's training rows, or each user's vector and inferred traits",
    )
    parser.add_argument("file", type=Path, metavar="OUT.parquet", help="replaced if it exists")
    parser.epilog = "It can run beside a server."


def run(arguments: Namespace) -> None:
    from palate.training.exports import export_rows, export_users

    export = export_rows if arguments.what == "rows" else export_users
    export(arguments.data, arguments.file)
