"""palate bundle"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.cli.actions import add_actions

_ACTIONS = {
    "list": "show and check each bundle, with its age and its scores",
    "rollback": "make an earlier bundle current; a running server swaps it in",
}
_PAUSED = "Scheduled training is paused until the next `palate train`."


def add_arguments(parser: ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    actions["list"].add_argument("--json", action="store_true", help="print JSON")
    actions["rollback"].add_argument(
        "name", nargs="?", default="", metavar="NAME", help="any bundle (default: the one before)"
    )


def run(arguments: Namespace) -> None:
    from palate.bundle.listing import roll_back
    from palate.bundle.shelf import is_rolled_back
    from palate.storage.opening import existing_store

    end = existing_store(data := arguments.data).last_position()
    if arguments.action == "list":
        _list(data, end, arguments.json)
    else:
        print(f"Bundle {roll_back(data, arguments.name, end)} is now current.")
    if is_rolled_back(data) and not getattr(arguments, "json", False):
        print(_PAUSED)


def _list(data: Path, end: int, as_json: bool) -> None:
    from msgspec import json

    from palate.bundle.listing import described_bundles
    from palate.ingest.rules import format_time
    from palate.records import HOUR, wall_clock

    bundles = described_bundles(data, end)
    if as_json:
        print(json.format(json.encode(bundles)).decode())
        return
    if not bundles:
        print("There is no bundle yet; run `palate train`.")
    for bundle in bundles:
        print(f"{bundle.name}  {bundle.role}")
        if bundle.created:
            hours = (wall_clock() - bundle.created) / HOUR
            print(
                f"  trained {format_time(bundle.created)} UTC, {hours:,.1f} hours ago, "
                f"on the log up to {bundle.log_position:,} of {end:,}"
            )
        for name, score in bundle.quality.items():
            print(f"  {name}: {score['mean']:.3f} ± {score['error']:.3f}")
        if bundle.problem:
            print(f"  cannot be served: {bundle.problem}")
