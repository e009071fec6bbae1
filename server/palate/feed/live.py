"""A worker's view of the live state, which follows the keeper's orders."""

import mmap
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from palate.bundle import shelf
from palate.bundle.bundle import load_bundle
from palate.config import nearest
from palate.errors import InputError, UnavailableError
from palate.feed.filters import Filters
from palate.feed.plan import Plan
from palate.feed.ranking import Ranking, Tally
from palate.feed.wording import Languages
from palate.ingest.rules import quoted
from palate.state.bandits.decks import lane_views
from palate.state.columns import open_columns
from palate.state.control import REVISION, Control, generation_folder
from palate.state.counters import ActionWeights
from palate.state.settings_watch import accepted_settings

_WAIT_SECONDS = 10


class Generation:
    """Columns and their bundle. A request uses one from start to end."""

    def __init__(
        self, data: Path, bundle: str, number: int, weights: ActionWeights, tally: Tally
    ) -> None:
        self.columns = open_columns(generation_folder(data, number))
        self.bundle = load_bundle(shelf.bundle_folder(data, bundle))
        self.identity = number, weights.fingerprint
        self._weights, self._tally = weights, tally
        self._filters = Filters(self.columns)
        self._idle: list[Ranking] = []

    def lend(self) -> "_Loan":
        """A ranking for a `with` block: the one used last, whose buffers are still cached."""
        try:
            ranking = self._idle.pop()
        except IndexError:
            ranking = Ranking(self.columns, self.bundle, self._weights, self._filters, self._tally)
        return _Loan(ranking, self._idle)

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
            bundle.cues,
            bundle.cue_links,
        ):
            values.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].sum()


class _Loan(Struct, gc=False):
    """Not kept in the list: that cycle would hold an old generation's memory and disk."""

    ranking: Ranking
    idle: list[Ranking]

    def __enter__(self) -> Ranking:
        return self.ranking

    def __exit__(self, *error: object) -> None:
        self.idle.append(self.ranking)


class Route(NamedTuple):
    """How one user's requests for one feed are served."""

    feed: str
    plan: Plan
    generation: Generation
    decks: memoryview
    experiment: str = ""
    arm: int = 0


class Scene:
    """The settings, bundles and experiments that are in effect together."""

    def __init__(self, live: "Live", earlier: list[Generation]) -> None:
        self.revision, orders = live.control.words[REVISION], live.control.orders()
        self.settings = accepted_settings(live.data)
        self.languages = Languages(self.settings.reasons)
        weights, known = ActionWeights(self.settings), {one.identity: one for one in earlier}
        by_bundle = {
            name: known.get((number, weights.fingerprint))
            or Generation(live.data, name, number, weights, live.tally)
            for name, number in orders.generations.items()
        }
        self.generations, self.generation = list(by_bundle.values()), by_bundle[orders.current]
        self._routes = {
            name: Route(name, Plan(feed), self.generation, live.lanes[0])
            for name, feed in self.settings.feeds.items()
        }
        self.experiments = {
            experiment.feed: experiment
            for experiment in orders.served
            if all(arm.feed in self._routes for arm in experiment.arms)
        }
        self._arms = {
            feed: [
                self._routes[arm.feed]._replace(
                    generation=by_bundle[arm.bundle or orders.current],
                    decks=live.lanes[orders.first_lane(experiment) + place],
                    experiment=experiment.name,
                    arm=place,
                )
                for place, arm in enumerate(experiment.arms)
            ]
            for feed, experiment in self.experiments.items()
        }

    def route(self, feed: str, user: int) -> Route:
        """A request with no user is in no experiment."""
        if user and feed in self.experiments:
            return self._arms[feed][self.experiments[feed].arm_of(user)]
        if route := self._routes.get(feed):
            return route
        hint = nearest(feed[:100], self._routes)
        raise InputError(f"feed: the settings have no {quoted(feed)}; did you mean {hint!r}?")

    def warm(self) -> None:
        for generation in self.generations:
            generation.warm()


class Live:
    def __init__(self, data: Path, stopping: threading.Event) -> None:
        self.control, self.tally, self.lanes = Control(data), Tally(), lane_views(data)
        self.data = data
        self._words, self._switching = self.control.words, threading.Lock()
        while not self._words[REVISION]:
            if stopping.wait(0.01):
                raise UnavailableError("stopped before the catalogue was ready")
        self._scene = self._open([])
        self._scene.warm()

    def current(self) -> Scene:
        # A request waits for the switch: the old columns no longer hear of hides.
        if self._scene.revision != self._words[REVISION]:
            with self._switching:
                if self._scene.revision != self._words[REVISION]:
                    self._scene = self._open(self._scene.generations)
                    threading.Thread(target=self._scene.warm, daemon=True).start()
        return self._scene

    def _open(self, earlier: list[Generation]) -> Scene:
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                return Scene(self, earlier)
            except FileNotFoundError:  # the keeper has moved on already
                time.sleep(0.01)
        raise UnavailableError("the catalogue is being rebuilt; try again")
