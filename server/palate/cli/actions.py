"""For commands that have several actions."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Mapping
from pathlib import Path


def add_actions(parser: ArgumentParser, summaries: Mapping[str, str]) -> dict[str, ArgumentParser]:
    """A parser for each action. --data may come before the action or after it."""
    actions = parser.add_subparsers(required=True, metavar="ACTION", dest="action")
    parsers = {
        name: actions.add_parser(name, help=summary, description=summary)
        for name, summary in summaries.items()
    }
    for each in (parser, *parsers.values()):
        # Without a default, so that the action's parser does not undo a --data before it.
        each.add_argument(
            "--data", type=Path, default=SUPPRESS, metavar="DIR", help="Palate's data folder"
        )
    return parsers
