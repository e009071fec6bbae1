"""palate restore"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="BACKUP", help="a backup, or a folder of them for the latest"
    )
    parser.add_argument(
        "--replace", action="store_true", help="move aside what the data folder holds now"
    )
    parser.add_argument(
        "--erasures",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="another journal of deleted users, such as a rescued erasures.jsonl",
    )
    parser.add_argument(
        "--revive-users",
        action="store_true",
        help="bring back the users that were deleted after the backup",
    )
    parser.epilog = (
        "Stop the server first. With [cluster] in DIR/palate.toml, it fills the cluster."
    )


def run(arguments: Namespace) -> None:
    from palate.ingest.rules import format_time
    from palate.state.restore import restore

    data, revive = arguments.data, arguments.revive_users
    done = restore(data, arguments.source, arguments.replace, arguments.erasures, revive)
    print(f"Restored {done.backup}, of {format_time(done.created)} UTC.")
    fate = "are back" if revive else "stay deleted"
    print(f"Users known to have been deleted since then, who {fate}: {done.later_erasures:,}.")
    if done.absent_journal:
        print(
            f"There is no {done.absent_journal} (upkeep.erasures_copy). If users were deleted "
            "after the backup, put that file back and restore again before you serve."
        )
    if done.replaced:
        print(
            f"What the folder held is in {done.replaced}. It may hold deleted users' records, "
            "so remove it once you are content."
        )
