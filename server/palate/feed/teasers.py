"""The bandit that picks among an item's teasers and its own title."""

from pathlib import Path


class TeaserPicker:
    """Threads may share one."""

    def __init__(self, data: Path) -> None:
        self._data = data

    def pick(self, keys: bytes, user: int) -> list[bytes]:
        """For each packed item key, an encoded Teaser message, or nothing."""
        return [b""] * (len(keys) // 8)
