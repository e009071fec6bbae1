"""A worker's view of the live state, which follows the keeper from bundle to bundle."""

import mmap
import threading
import time
from pathlib import Path

import numpy as np

from palate.bundle import shelf
from palate.bundle.bundle import load_bundle
from palate.errors import UnavailableError
from palate.feed.filters import Filters
from palate.feed.plan import Plan
from palate.feed.ranking import Ranking, Tally
from palate.state.columns import open_columns
from palate.state.control import BUNDLE_FILE, GENERATION, SETTINGS, Control, generation_folder
from palate.state.counters import ActionWeights
from palate.state.settings_watch import accepted_settings

_WAIT_SECONDS = 10


class Generation:
    """Columns, their bundle and the settings. A request uses one from start to end."""

    def __init__(self, data: Path, number: int, revision: int, tally: Tally) -> None:
        folder = generation_folder(data, number)
        self.number, self.revision, self.columns = number, revision, open_columns(folder)
        self.bundle = load_bundle(shelf.bundle_folder(data, (folder / BUNDLE_FILE).read_text()))
        self.settings = accepted_settings(data)
        self.plans = {name: Plan(feed) for name, feed in self.settings.feeds.items()}
        self._weights, self._tally = ActionWeights(self.settings), tally
        self._filters = Filters(self.columns)
        self._idle: list[Ranking] = []

    def borrow(self) -> Ranking:
        """The one given back last, whose buffers are still in the processor's cache."""
        try:
            return self._idle.pop()
        except IndexError:
            return Ranking(self.columns, self.bundle, self._weights, self._filters, self._tally)

    def give_back(self, ranking: Ranking) -> None:
        self._idle.append(ranking)

    def warm(self) -> None:
        """Map the pages that feeds read now, rather than one fault at a time."""
        columns, bundle = self.columns, self.bundle
        engaged = len(np.trim_zeros(np.diff(bundle.link_starts), "b"))
        for values in (
            columns.items[: columns.count],
            columns.until[: columns.count],
            columns.neighbours[:engaged],
            columns.slots,
            columns.used()["labels"],
            bundle.links,
        ):
            values.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].sum()


class Live:
    def __init__(self, data: Path, stopping: threading.Event) -> None:
        self.control, self.tally = Control(data), Tally()
        self.data = data
        self._words, self._switching = self.control.words, threading.Lock()
        while not self._words[GENERATION]:
            if stopping.wait(0.01):
                raise UnavailableError("stopped before the catalogue was ready")
        self._generation = self._open()
        self._generation.warm()

    def current(self) -> Generation:
        # A request waits for the switch: the old columns no longer hear of hides.
        if self._is_stale():
            with self._switching:
                if self._is_stale():
                    self._generation = self._open()
                    threading.Thread(target=self._generation.warm, daemon=True).start()
        return self._generation

    def _is_stale(self) -> bool:
        generation, words = self._generation, self._words
        return generation.number != words[GENERATION] or generation.revision != words[SETTINGS]

    def _open(self) -> Generation:
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                return Generation(
                    self.data, self._words[GENERATION], self._words[SETTINGS], self.tally
                )
            except FileNotFoundError:  # the keeper has moved on already
                time.sleep(0.01)
        raise UnavailableError("the catalogue is being rebuilt; try again")
