"""The keeper's slow chores, which run on a thread of their own."""

from pathlib import Path

from palate.config import Settings
from palate.records import DAY, HOUR
from palate.state.compaction import compact
from palate.state.folding import ERASED_AT
from palate.state.writes import finish_interrupted_import
from palate.storage.served import forget_served
from palate.storage.store import Store


class Upkeep:
    def __init__(self, data: Path, store: Store) -> None:
        self._data, self._store, self._forgot_time = data, store, 0

    def run(self, settings: Settings, now: int) -> None:
        """Called twice a second, once the last call has returned."""
        finish_interrupted_import(self._data, self._store)
        self._store.local.checkpoint()
        if 0 < (self._store.fact(ERASED_AT) or 0) < now - DAY:
            compact(self._data, vacuum=False)
        if abs(now - self._forgot_time) >= HOUR:
            self._forgot_time = now
            forget_served(self._data, settings.upkeep.served_days, now)

    def close(self) -> None:
        """The server is stopping."""
