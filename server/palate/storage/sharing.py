"""What a cluster's machines have in common besides the store. On one machine it does nothing."""

from pathlib import Path


def sync(data: Path) -> None:
    """Exchange bundles and experiments with the shared folder."""


def share_media(data: Path, digests: list[str]) -> None:
    """Copy stored files to the shared folder."""


def fetch_media(data: Path, digests: list[str]) -> None:
    """Bring files that this machine lacks. One that nobody has stays missing."""
