"""Each item's teasers with their clicks, folded from the log for the workers to read."""

from pathlib import Path

from palate.config import Settings
from palate.state.counters import ActionWeights
from palate.storage.store import Store


class TeaserBoard:
    def __init__(self, data: Path, store: Store) -> None:
        self._store = store

    def fold(self, settings: Settings, weights: ActionWeights) -> bool:
        """A short stretch of the log. Says whether more waits."""
        return False
