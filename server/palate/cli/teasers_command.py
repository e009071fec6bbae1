"""palate teasers"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.cli.actions import add_actions
from palate.errors import InputError

_ACTIONS = {
    "write": "write teasers for the items that have none, first training a writer if there is none",
    "list": "show items' teasers, with their impressions and clicks",
    "remove": "take teasers back",
}
_MOST_TEASERS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parsers = add_actions(parser, _ACTIONS)
    for each in parsers.values():
        each.add_argument("item_ids", nargs="*", metavar="ITEM", help="only these items")
    write, remove = parsers["write"], parsers["remove"]
    write.add_argument("--train", action="store_true", help="train anew, on the clicks so far")
    write.add_argument(
        "--model",
        default="",
        help="train from this T5, a hub model or a folder (default: google-t5/t5-small)",
    )
    write.add_argument(
        "--again", action="store_true", help="replace existing teasers, but for each item's winner"
    )
    write.add_argument("--count", type=int, default=3, help="for each item, at most (default: 3)")
    write.add_argument("--items", type=int, default=1000, help="at most (default: 1000)")
    write.add_argument(
        "--minutes", type=float, default=30, help="for training and writing (default: 30)"
    )
    remove.add_argument(
        "--teaser", action="append", default=[], metavar="ID", help="only this one; may be repeated"
    )
    remove.add_argument("--all", action="store_true", help="every item's teasers")


def run(arguments: Namespace) -> None:
    {"write": _write, "list": _list, "remove": _remove}[arguments.action](arguments)


def _write(arguments: Namespace) -> None:
    from palate.training.teasers.run import Order, write_teasers

    if not 1 <= arguments.count <= _MOST_TEASERS:
        raise InputError(f"--count must be from 1 to {_MOST_TEASERS}")
    if not (arguments.items > 0 and arguments.minutes > 0):
        raise InputError("--items and --minutes must be above 0")
    model = arguments.model
    order = Order(
        arguments.item_ids,
        str(Path(model).resolve()) if model and Path(model).is_dir() else model,
        arguments.train,
        arguments.again,
        arguments.count,
        arguments.items,
        60 * arguments.minutes,
    )
    write_teasers(arguments.data, order, print)


def _list(arguments: Namespace) -> None:
    from palate.cli.remote import shown
    from palate.training.teasers.run import history_of

    history = history_of(arguments.data, arguments.item_ids)
    item_ids = [each for each in arguments.item_ids or history.teasers if history.teasers.get(each)]
    print(f"  {'ID':12}  {'SHOWN':>7}  {'CLICKS':>6}" if item_ids else "There are no teasers.")
    for item_id in item_ids:
        print(shown(item_id, 200))
        for place, text in enumerate([history.items[item_id].title, *history.teasers[item_id]]):
            arm, note = history.arm(item_id, text), "" if place else "  (the title)"
            counts = f"{history.id_of(item_id, text)}  {arm.shown:7}  {arm.clicks:6}"
            print(f"  {counts}  {shown(text, 300)}{note}")


def _remove(arguments: Namespace) -> None:
    from palate.training.teasers.run import remove_teasers

    if arguments.all == bool(arguments.item_ids or arguments.teaser):
        raise InputError("say what to remove: either items or --teaser ID, or else --all")
    print(
        f"Teasers removed: {remove_teasers(arguments.data, arguments.item_ids, arguments.teaser):,}"
    )
