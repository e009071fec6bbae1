"""Runs the agents that pick the review sentences or attributes that explain a score."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from palate.storage.store import Profile


class Evidence(NamedTuple):
    text: str
    attribute: str = ""  # its name, of which `text` is the value; empty for a review's sentence


class Explainer:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        raise NotImplementedError

    def explain(
        self,
        profile: Profile,
        liked: list[int],
        row: int,
        profiles: Callable[[Sequence[int]], dict[int, Profile]],
    ) -> list[Evidence]:
        """`liked` has the latest row first. Sentences come from their writers' `profiles`."""
        raise NotImplementedError
