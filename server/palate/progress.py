"""Progress bars and lines for long commands."""

from collections.abc import Callable
from typing import Any

from tqdm import tqdm

Say = Callable[[str], None]


def progress_bar(label: str, total: int | None = None, unit: str = "") -> "tqdm[Any]":
    """A bar on standard error, drawn only on a terminal."""
    return tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False, disable=None)
