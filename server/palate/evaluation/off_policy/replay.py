"""Asks for logged pages again, from another feed or bundle, in the state of their time."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from palate.config import FeedSettings
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Ranking
from palate.records import EVENT, NO_ITEM, Keys, Table, keys_of
from palate.state.columns import copied_columns
from palate.state.counters import ActionWeights
from palate.state.follower import Follower
from palate.state.profiles import IMPRESSION_CODE, MAX_SEEN, entries_of
from palate.storage.served_records import Choice, ServedPage, Trace
from palate.storage.store import Profile, Store
from palate.training.dataset import Dataset
from palate.training.histories import Histories
from palate.training.replay import Replay

plan_of = lru_cache(maxsize=64)(Plan)
_NO_CHOICE = Choice(b"", b"", 0, (0, 0))
_NEVER = 2**62


class Past:
    """The events on items, and the profiles of some pages' users at any time."""

    def __init__(self, dataset: Dataset, pages: Sequence[ServedPage], users: Keys) -> None:
        events = _none_before_its_page(dataset, pages)
        self.events = events = events[events["item"] != NO_ITEM]
        own = events[np.isin(events["user"], users)]
        # Histories knows only users who have acted, so each gets an entry that is never reached.
        last = np.zeros(len(users), EVENT)
        last["user"], last["item"], last["time"] = users, ~NO_ITEM, _NEVER
        self._histories = Histories(np.concatenate([own, last]), dataset)
        shown = own[own["action"] == IMPRESSION_CODE]
        shown = shown[np.lexsort((shown["time"], shown["user"]))]
        self._seen, self._viewers = entries_of(shown), shown["user"].copy()

    def profile(self, key: int, now: int) -> Profile:
        histories = self._histories
        user = int(np.searchsorted(histories.user_keys, key))
        first, end = histories.starts[user : user + 2]
        end = first + np.searchsorted(histories.entries["time"][first:end], now)
        seen = self._seen[slice(*(self._viewers.searchsorted(key, s) for s in ("left", "right")))]
        seen = seen[: np.searchsorted(seen["time"], now)][-MAX_SEEN:]
        return histories.profile(user, end, now)._replace(seen=seen.tobytes())


def _none_before_its_page(dataset: Dataset, pages: Sequence[ServedPage]) -> Table:
    """A client's slow clock would otherwise put a page's outcomes in the state before it."""
    events, named = dataset.events().copy(), dataset.feed_ids()
    keys, times = keys_of(page.feed_id for page in pages), np.array([page.time for page in pages])
    order = np.argsort(keys)
    places = order[np.searchsorted(keys[order][:-1], named)]
    early = (keys[places] == named) & (events["time"] < times[places])
    events["time"][early] = times[places[early]]
    return events


class _Onlooker(Follower):
    """Keeps clear of a running server: its columns lie elsewhere, and it stores no tastes."""

    def __init__(
        self, data: Path, store: Store, weights: ActionWeights, name: str, scratch: Path
    ) -> None:
        self._scratch = scratch
        super().__init__(data, store, weights, name, None)
        self.serve(lambda user: False)

    def _new_folder(self) -> Path:
        (folder := self._scratch / str(time.time_ns())).mkdir()
        return folder


class Rerun:
    """One bundle, with the items that came after it. Ask for pages in order of time."""

    def __init__(
        self, data: Path, store: Store, weights: ActionWeights, bundle: str, past: Past, now: int
    ) -> None:
        with TemporaryDirectory(prefix="evaluate-", dir=data) as scratch:
            follower = _Onlooker(data, store, weights, bundle, Path(scratch))
            follower.fold(now)
            with closing(follower.arrivals):
                while follower.work() or follower.arrivals:
                    follower.arrivals.await_batch()
            catalogue, events = follower.catalogue, past.events
            rows = catalogue.tables.find(events["item"])
            columns = copied_columns(catalogue.columns, None)  # so that there is a blank row
            self._replay = Replay(columns, events[rows >= 0], rows[rows >= 0], weights)
        self.ranking, self._past = Ranking(self._replay.columns, follower.bundle, weights), past

    def choice(self, page: ServedPage, trace: Trace, user: int, feed: FeedSettings) -> Choice:
        """The candidates and scores that the feed would have had for the page's request."""
        ranking, plan, now = self.ranking, plan_of(feed), page.time
        self._replay.advance(now)
        ranking.load(user, self._past.profile(user, now), plan, now)
        ranking.viewer.block(trace.blocked)
        ranking.viewer.hold(trace.held if plan.served_time else b"")
        ask = Ask(
            plan, trace.size, now, page.seed, trace.filter, trace.earlier, page.slot, logged=True
        )
        return ranking.page(ask).choice or _NO_CHOICE
