"""A thread of the supervisor that follows the log, for the figures that no worker can count."""

import logging
import threading
from collections import deque
from pathlib import Path

from palate.config.server import ServerSettings
from palate.errors import UnavailableError
from palate.records import wall_clock
from palate.state.clicks import ClickCounter
from palate.state.control import APPLIED, REVISION, Control
from palate.state.counters import ActionWeights
from palate.state.meters import open_meters
from palate.state.settings_watch import accepted_settings
from palate.storage.opening import open_store
from palate.storage.store import Store

_TICK_SECONDS = 0.5
_MOST_SIGHTINGS = 10_000
_log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, data: Path, settings: ServerSettings) -> None:
        meters = open_meters(data)
        self._data, self._settings, self._words = data, settings, Control(data).words
        self._watch, self._clicks = meters.watch, ClickCounter(meters)
        self._watch["started"], self._watch["store_up"] = wall_clock(), True
        self._store: Store | None = None
        self._revision = self._position = 0
        self._sightings: deque[tuple[int, int]] = deque()  # positions, and when each was new

    def start(self, stopping: threading.Event) -> None:
        """Once the keeper is ready. No earlier record can name a page of this server."""
        self._position = self._words[APPLIED]
        threading.Thread(target=self._run, args=(stopping,), daemon=True).start()

    def count_restarts(self, count: int) -> None:
        self._watch["restarts"] += count

    def _run(self, stopping: threading.Event) -> None:
        while not stopping.wait(_TICK_SECONDS):
            try:
                self._step()
                self._watch["store_up"] = True
            except Exception as error:
                if self._watch["store_up"]:
                    trace = not isinstance(error, UnavailableError)
                    _log.warning("the metrics cannot follow the log: %s", error, exc_info=trace)
                self._watch["store_up"] = False

    def _step(self) -> None:
        self._read_settings()
        self._store = store = self._store or open_store(self._data)
        self._note_lag(end := store.last_position())
        for reached, run in store.event_runs(self._position, end):
            self._position = reached
            for record in run:
                self._clicks.count(record, self._weights)

    def _read_settings(self) -> None:
        if (revision := self._words[REVISION]) != self._revision:
            settings = accepted_settings(self._data)
            self._weights, self._revision = ActionWeights(settings), revision
            if settings.server != self._settings:
                self._settings = settings.server
                _log.warning("[server] has changed; restart the server to put it into effect")

    def _note_lag(self, end: int) -> None:
        sightings = self._sightings
        if end > self._watch["log_position"] and len(sightings) < _MOST_SIGHTINGS:
            sightings.append((end, wall_clock()))
        while sightings and sightings[0][0] <= self._words[APPLIED]:
            sightings.popleft()
        self._watch["log_position"] = end
        self._watch["waiting_since"] = sightings[0][1] if sightings else 0
