"""The request path: profile, sources, features, trees, page. Training replays the same steps."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import structs

from palate._ext.features import Gatherer
from palate._ext.merge import Merger
from palate._ext.pages import take
from palate._ext.sampling import Picker
from palate._ext.tables import NEIGHBOURS, Tables
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.bundle.schema import NO_GROUP, group_of
from palate.config import FeedSettings
from palate.feed.untrained import UntrainedScorer
from palate.records import HOUR, Rows
from palate.state import neighbours
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.state.profiles import decode_declared
from palate.state.tastes import TasteMaker
from palate.storage.store import Profile

_SEARCH_SECONDS = 0.005
_log = logging.getLogger(__name__)


class Page(NamedTuple):
    """Packed columns, with one entry for each slot."""

    packed_rows: bytes
    keys: bytes
    scores: bytes
    sources: bytes  # places in config.SOURCES
    anchors: bytes  # the row of the user's item that led to this one, or -1
    propensities: bytes
    degraded: bool

    @property
    def rows(self) -> Rows:
        return np.frombuffer(self.packed_rows, np.int32)


@dataclass
class Tally:
    feeds: int = 0
    taste_misses: int = 0
    neighbour_lookups: int = 0
    neighbour_misses: int = 0


class Ranking:
    """The stages over one catalogue and bundle, with their buffers. One thread at a time."""

    def __init__(
        self,
        columns: Columns,
        bundle: Bundle,
        weights: ActionWeights,
        capacity: int,
        tally: Tally | None = None,
    ) -> None:
        self.columns, self.bundle, self.tally = columns, bundle, tally or Tally()
        self.tables = Tables(columns, bundle.link_starts, bundle.links)
        self.viewer = Viewer(self.tables, weights.by_code)
        self.merger = Merger(self.viewer, capacity)
        self.gatherer = Gatherer(self.viewer, capacity)
        self._picker = Picker(capacity)
        self._scores = np.zeros(self.gatherer.features.shape[1], np.float32)
        self._scorer = bundle.scorer or UntrainedScorer()
        self._tastes = TasteMaker(columns, bundle, weights)
        self._groups = list(bundle.groups)
        self._degraded = False

    def page(
        self,
        profile: Profile,
        feed: FeedSettings,
        size: int,
        now: int,
        seed: int,
        excluded: bytes = b"",
        seconds_left: Callable[[], float] | None = None,
    ) -> Page:
        merger, picker = self.merger, self._picker
        count = self.propose(profile, feed, size, now, seed, excluded, seconds_left)
        self.gatherer.gather(merger.rows, count, now)
        self._scorer.score(self.gatherer.features, count, self._scores)
        filled = picker.pick(self._scores, count, size, feed.temperature, seed ^ 1)
        rows, keys, scores, sources, anchors = take(
            self.tables,
            picker.places,
            filled,
            merger.rows,
            self._scores,
            merger.sources,
            merger.anchors,
        )
        self.tally.feeds += 1
        propensities = picker.propensities[:filled].tobytes()
        return Page(rows, keys, scores, sources, anchors, propensities, self._degraded)

    def propose(
        self,
        profile: Profile,
        feed: FeedSettings,
        least: int,
        now: int,
        seed: int,
        excluded: bytes = b"",
        seconds_left: Callable[[], float] | None = None,
    ) -> int:
        """Fill the merger with candidates, and return their number."""
        viewer = self.viewer
        seen_since = now - int(feed.seen_hold_back_hours * HOUR)
        viewer.read(profile.history, profile.seen, seen_since, excluded)
        tastes = profile.tastes
        if profile.tastes_stamp != self._tastes.stamp:
            tastes = self._tastes.make(viewer)
            self.tally.taste_misses += bool(tastes)
        if profile.declared:
            user = decode_declared(profile.declared)
            group, uncached = (
                group_of(user),
                viewer.adopt(tastes, self.bundle.facts.schema.traits(user)),
            )
        else:
            group, uncached = NO_GROUP, viewer.adopt(tastes)
        self.tally.neighbour_lookups += viewer.anchor_count
        self.tally.neighbour_misses += len(uncached)
        self._degraded = bool(uncached) and not self._look_up(uncached, seconds_left)
        quotas = structs.astuple(feed.sources)
        return self.merger.merge(quotas, feed.candidates, least, self._groups[group], now, seed)

    def with_tastes(self, profile: Profile) -> Profile:
        """The profile as the keeper would store it."""
        self.viewer.read(profile.history)
        tastes = self._tastes.make(self.viewer)
        return profile._replace(tastes_stamp=self._tastes.stamp, tastes=tastes)

    def _look_up(self, anchors: list[int], seconds_left: Callable[[], float] | None) -> bool:
        if seconds_left and seconds_left() < _SEARCH_SECONDS:
            return False
        rows = np.unique(np.array(anchors, np.int32))
        try:
            found = neighbours.search(
                self.columns, self.tables, self.bundle.index, rows, NEIGHBOURS
            )
        except (RuntimeError, MemoryError):
            _log.exception("the neighbour search failed")
            return False
        for row, near in zip(rows.tolist(), found, strict=True):
            self.viewer.supply(row, near)
        return True
