"""Progress bars for long commands."""

from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: int | None = None, unit: str = "") -> "tqdm[Any]":
    """A bar on standard error, drawn only on a terminal."""
    return tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False, disable=None)
