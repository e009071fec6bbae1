"""The one process that writes the live state: it tails the log, and tells workers what to serve."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from palate.bundle import shelf
from palate.errors import InputError, UnavailableError
from palate.records import HOUR, SECOND, wall_clock
from palate.state.bandits.learner import Bandits
from palate.state.control import APPLIED, BURST, SETTLED, Control, Orders
from palate.state.counters import ActionWeights
from palate.state.lineup import Lineup
from palate.state.settings_watch import SettingsWatch, accepted_settings
from palate.state.teasers import TeaserBoard
from palate.state.upkeep import Upkeep
from palate.state.writes import finish_interrupted_import
from palate.storage.experiments import Experiment, running_experiments
from palate.storage.locks import folder_lock
from palate.storage.opening import open_store

# Most of a step costs the same however little it finds, so a stream of events gets fewer.
_IDLE_REST_SECONDS, _STREAM_REST_SECONDS = 0.1, 0.25
_CHORES_INTERVAL = SECOND // 2
_SAVE_INTERVAL = HOUR // 6
_log = logging.getLogger(__name__)


def run_keeper(data: Path, stopping: threading.Event, on_ready: Callable[[], None]) -> None:
    with folder_lock(data, "keeper", wait=True):
        keeper, complaint = Keeper(data, wall_clock()), ""
        on_ready()
        rested_at = keeper.control.words[APPLIED]
        while not stopping.is_set():
            try:
                busy = keeper.step(wall_clock())
                if complaint:  # the store may have lost the tastes, which are not in the log
                    keeper.sweep_again()
                complaint = ""
            except UnavailableError as error:  # the columns stay as they are, and feeds go on
                if str(error) != complaint:
                    _log.error("%s", error)
                busy, complaint = False, str(error)
            if not busy:
                earlier, rested_at = rested_at, keeper.control.words[APPLIED]
                idle = earlier == rested_at
                keeper.control.rest(_IDLE_REST_SECONDS if idle else _STREAM_REST_SECONDS)
        keeper.park()


class Keeper:
    def __init__(self, data: Path, now: int) -> None:
        self._data, self._settings, self._watch = data, accepted_settings(data), SettingsWatch(data)
        # Tastes can be made again, so their commits need not wait for the disk.
        self._store = open_store(data, durable=False)
        self._weights = ActionWeights(self._settings)
        self.control = Control(data)
        finish_interrupted_import(data, self._store)
        self.lineup = Lineup(data, self._store, self._weights, now, self.control.ring)
        self._bandits = Bandits(data, self._store)
        self._teasers, self._chores = TeaserBoard(data, self._store), Upkeep(data, self._store)
        self._background = ThreadPoolExecutor(1)
        self._upkeep: Future[None] = self._background.submit(lambda: None)
        self._experiments: list[Experiment] = []
        self._newest = self._complaint = ""
        self._orders, self._settings_changed = Orders("", {}, [], []), False
        self._chores_time, self._saved_time = 0, now
        self._do_chores(now)
        self._bandits.split(self._experiments)
        self._catch_up(now)

    def step(self, now: int) -> bool:
        """Catch up with the log, do a slice of the waiting work, and say whether more waits."""
        if abs(now - self._chores_time) >= _CHORES_INTERVAL:
            self._do_chores(now)
        self._catch_up(now)
        lineup, busy = self.lineup, self._bandits.position < self.lineup.current.position
        try:
            for follower in lineup.followers.values():
                busy |= follower.work()
            busy |= self._teasers.fold(self._settings, self._weights)
        except UnavailableError as error:  # feeds make the tastes that could not be stored
            _log.warning("%s", error)
        if not busy:
            idle = all(follower.settled for follower in lineup.followers.values())
            settled = idle and self._bandits.settled and not lineup.busy
            self.control.words[SETTLED] = lineup.current.position if settled else -1
        return busy

    def sweep_again(self) -> None:
        for name, follower in self.lineup.followers.items():
            follower.serve(partial(self._orders.is_served_by, name))

    def park(self) -> None:
        self._chores.close()
        self._save_bandits()
        self.lineup.park()

    def _catch_up(self, now: int) -> None:
        lineup, bandits, words = self.lineup, self._bandits, self.control.words
        lineup.arrange(self._newest, {n for one in self._experiments for n in one.bundles}, now)
        # The bandits go first, so that the catalogue has every item that they have heard of.
        bandits.fold(self._weights)
        for follower in lineup.followers.values():
            if follower.fold(now):
                bandits.note_relisting()
        orders = self._next_orders()
        if orders != self._orders or self._settings_changed:
            bandits.deal_soon()
            self._deal(now)  # so that the first page of a start or an experiment has its decks
            self._give(orders)
        lineup.tidy()
        # Before the usual deal, which a hide should not wait for.
        words[APPLIED] = min(follower.position for follower in lineup.followers.values())
        self._deal(now)

    def _deal(self, now: int) -> None:
        catalogue = self.lineup.current.catalogue
        self._bandits.deal(catalogue.columns, catalogue.tables, now)
        self.control.words[BURST] = self._bandits.burst

    def _give(self, orders: Orders) -> None:
        earlier, self._orders, self._settings_changed = self._orders, orders, False
        self.control.give(orders)
        if (orders.current, orders.served) != (earlier.current, earlier.served):
            self.sweep_again()

    def _next_orders(self) -> Orders:
        followers, feeds = self.lineup.followers, self._settings.feeds
        return Orders(
            self.lineup.current.bundle.name,
            {name: int(follower.folders[-1].name) for name, follower in followers.items()},
            self._experiments,
            [
                experiment
                for experiment in self._experiments
                if experiment.bundles <= followers.keys()
                and all(arm.feed in feeds for arm in experiment.arms)
            ],
        )

    def _do_chores(self, now: int) -> None:
        self._chores_time = now
        if settings := self._watch.poll():
            self._settings, self._weights = settings, ActionWeights(settings)
            self.lineup.weigh(self._weights)
            self._settings_changed = True
            _log.info("using the new settings")
        self._newest = next(iter(shelf.bundle_names(self._data)), "")
        self._read_experiments()
        if self._upkeep.done():
            if error := self._upkeep.exception():
                _log.warning("%s", error)
            self._upkeep = self._background.submit(self._chores.run, self._settings, now)
        if abs(now - self._saved_time) >= _SAVE_INTERVAL:
            self._saved_time = now
            self._save_bandits()

    def _read_experiments(self) -> None:
        try:
            experiments, self._complaint = running_experiments(self._data), ""
        except (InputError, OSError) as error:
            if str(error) != self._complaint:
                _log.error("keeping the current experiments: %s", error)
            self._complaint = str(error)
            return
        if experiments != self._experiments:
            self._experiments = experiments
            self._bandits.split(experiments)

    def _save_bandits(self) -> None:
        try:
            self._bandits.save()
        except OSError as error:  # they can be learned again from the log
            _log.warning("the bandits were not saved: %s", error)
