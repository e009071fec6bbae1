"""The settings that a simulation compares."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from palate.config import parse_settings


class Policy(Struct, frozen=True):
    name: str
    settings: str  # the text of a palate.toml
    row_feed: str = "different"  # fills the short row below the home feed


PLAIN = Policy(
    "plain",
    """[feeds.home]
explore_every = 0
newcomer_every = 0
search_every = 0
swap_rate = 0

[ranker]
correct = "nothing"
""",
    row_feed="home",  # so that it has as much of the screen as the others
)
DEFAULT = Policy("default", "[feeds.home]\n")


def policies_with(files: Iterable[Path]) -> list[Policy]:
    """Plain, default, and then each file, checked and named after itself."""
    policies = [PLAIN, DEFAULT]
    for path in files:
        content = path.read_bytes()
        parse_settings(content, path)
        stem = path.stem.encode(errors="replace").decode()
        name, taken, copies = stem, {policy.name for policy in policies}, 1
        while name in taken:
            copies += 1
            name = f"{stem} ({copies})"
        policies.append(Policy(name, content.decode("utf-8-sig")))
    return policies
