"""palate key"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from palate.cli.actions import add_actions

_ACTIONS = {
    "add": "make a key, and print it this once; from then on, every call needs a key",
    "list": "show the keys' names and scopes",
    "revoke": "end a key; a running server follows within a second",
}


def add_arguments(parser: ArgumentParser) -> None:
    parsers = add_actions(parser, _ACTIONS)
    parsers["add"].add_argument("name", metavar="NAME", help="says who holds the key")
    parsers["add"].add_argument(
        "--scope",
        action="extend",
        nargs="+",
        required=True,
        choices=("read", "write", "admin"),
        help="feeds; writes; or status, users, explanations and metrics. None implies another",
    )
    parsers["revoke"].add_argument("name", metavar="NAME", help="as `palate key list` shows it")


def run(arguments: Namespace) -> None:
    from palate.api.keys import keys_path
    from palate.config import load_settings

    path = keys_path(arguments.data, load_settings(arguments.data).server)
    {"add": _add, "list": _list, "revoke": _revoke}[arguments.action](arguments, path)


def _add(arguments: Namespace, path: Path) -> None:
    from palate.api.keys import add_key

    print(add_key(arguments.data, path, arguments.name, arguments.scope))
    print(f"Keep this key: {path} has only its hash.", file=sys.stderr)


def _list(arguments: Namespace, path: Path) -> None:
    from palate.api.keys import read_keys

    keys = read_keys(path) if path.exists() else []
    width = max((len(key.name) for key in keys), default=0)
    for key in keys:
        print(f"{key.name:{width}}  {key.id}  {key.created:%F}  {' '.join(key.scopes)}")
    if not keys:
        print(f"There are no keys in {path}.")


def _revoke(arguments: Namespace, path: Path) -> None:
    from palate.api.keys import revoke_key

    left = revoke_key(arguments.data, path, arguments.name)
    print(f"Revoked {arguments.name}.", *([] if left else ["With no key left, every call fails."]))
