"""The request path: profile, sources, features, trees, rules. Training replays the same steps."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from palate._ext.features import Gatherer
from palate._ext.merge import Merger
from palate._ext.pages import take
from palate._ext.rules import Rules
from palate._ext.sampling import Picker
from palate._ext.tables import NEIGHBOURS, Tables
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.bundle.schema import NO_GROUP, group_of
from palate.config import MAX_CANDIDATES
from palate.feed.filters import Filters
from palate.feed.plan import Plan
from palate.feed.untrained import UntrainedScorer
from palate.filtering import Filter, both
from palate.records import Floats, Rows
from palate.state import neighbours
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.state.profiles import decode_declared
from palate.state.tastes import TasteMaker
from palate.storage.store import Profile

_SEARCH_SECONDS = 0.005
_FILTER_TRIES = 3
_log = logging.getLogger(__name__)


class Ask(Struct, gc=False):
    plan: Plan
    size: int
    now: int
    seed: int
    filter: Filter | None = None
    earlier: bytes = b""  # the keys of the latest items in the scroll, in order
    slot: int = 0  # how many items the scroll has had
    focus: int = -1  # the one short-term taste that proposes, if only one should
    logged: bool = False


class Page(NamedTuple):
    """Packed columns, with one entry for each slot."""

    packed_rows: bytes
    keys: bytes
    scores: bytes
    sources: bytes  # places in config.SOURCES
    anchors: bytes  # the row of the user's item that led to this one, or -1
    propensities: bytes
    more: bool = False
    features: bytes = b""  # a row for each slot, if the page is logged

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
        filters: Filters | None = None,
        tally: Tally | None = None,
    ) -> None:
        self.columns, self.bundle, self.tally = columns, bundle, tally or Tally()
        self.filters = filters or Filters(columns)
        self.tables = Tables(columns, bundle.link_starts, bundle.links)
        self.viewer = Viewer(self.tables, weights)
        self.merger = Merger(self.viewer, MAX_CANDIDATES)
        self.gatherer = Gatherer(self.viewer, MAX_CANDIDATES)
        self.degraded = False
        self._rules, self._picker = Rules(self.viewer, self.merger.rows), Picker(MAX_CANDIDATES)
        self._scores = np.zeros(self.gatherer.features.shape[1], np.float32)
        self._scorer = bundle.scorer or UntrainedScorer()
        self._tastes = TasteMaker(columns, bundle, weights)
        self._groups = list(bundle.groups)
        self._group = self._groups[NO_GROUP]

    def load(
        self,
        user: int,
        profile: Profile,
        plan: Plan,
        now: int,
        seconds_left: Callable[[], float] | None = None,
    ) -> None:
        """Start on a user. The viewer can then be told what else to block or hold."""
        viewer = self.viewer
        viewer.read(profile.history, profile.seen, now - plan.seen_time, now - plan.engaged_time)
        viewer.relate(profile.relations, user)
        tastes = profile.tastes
        if profile.tastes_stamp != self._tastes.stamp:
            tastes = self._tastes.make(viewer)
            self.tally.taste_misses += bool(tastes)
        if profile.declared:
            declared = decode_declared(profile.declared)
            self._group = self._groups[group_of(declared)]
            uncached = viewer.adopt(tastes, self.bundle.facts.schema.traits(declared))
        else:
            self._group, uncached = self._groups[NO_GROUP], viewer.adopt(tastes)
        self.tally.neighbour_lookups += viewer.anchor_count
        self.tally.neighbour_misses += len(uncached)
        self.degraded = bool(uncached) and not self._look_up(uncached, seconds_left)

    def page(self, ask: Ask) -> Page:
        self.tally.feeds += 1
        page = self._rank(ask, self.propose(ask))
        breaches = self._rules.breaches
        if breaches and page.more:  # the spacing may be kept with more varied candidates
            varied = self._rank(ask, self.propose(ask, *ask.plan.varied(ask.size)))
            if len(varied.keys) == len(page.keys) and self._rules.breaches < breaches:
                return varied._replace(more=True)
        return page

    def propose(self, ask: Ask, per_author: int = 0, per_category: int = 0) -> int:
        """Fill the merger with candidates, and return their number."""
        plan = ask.plan
        count = self._merge(ask, plan.quotas, plan.feed.candidates, per_author, per_category)
        if not plan.feed.fill and not self.merger.more:
            limit = max(plan.feed.candidates, ask.size + 1)
            count = self._merge(ask, plan.stretched(ask.size), limit, per_author, per_category)
        return count

    def _merge(
        self, ask: Ask, quotas: tuple[int, ...], limit: int, per_author: int, per_category: int
    ) -> int:
        plan = ask.plan
        tree = both(plan.feed.filter, ask.filter)
        for _ in range(_FILTER_TRIES):
            match = self.filters.match(tree, ask.now) if tree else None
            if match and ask.filter:
                match.refuse_unknown(ask.filter)
            count = self.merger.merge(
                quotas, limit, ask.size, self._group, ask.now, ask.seed, plan.authors, plan.pins,
                match, ask.focus, per_author, per_category, plan.feed.fill,
            )  # fmt: skip
            # Otherwise an item may have appeared that the filter knew nothing about.
            if not match or self.filters.is_current(match):
                break
        return count

    def score(self, ask: Ask, count: int) -> Floats:
        """Of the merger's first rows: the ranker's scores, with dislikes and boosts."""
        feed, scores, rules = ask.plan.feed, self._scores, self._rules
        self.gatherer.gather(self.merger.rows, count, ask.now)
        self._scorer.score(self.gatherer.features, count, scores)
        rules.start(
            count, scores, feed.dislike_penalty, feed.author_spacing, feed.category_spacing,
            feed.duplicate_similarity, ask.earlier, ask.slot, feed.new_item_every,
        )  # fmt: skip
        for tree, amount in ask.plan.boosts:
            rules.boost(scores, self.filters.match(tree, ask.now).bits, amount)
        return scores

    def _rank(self, ask: Ask, count: int) -> Page:
        merger, picker, scores = self.merger, self._picker, self.score(ask, count)
        temperature = ask.plan.feed.temperature
        filled = picker.pick(
            scores, count, ask.size, temperature, ask.seed ^ 1, self._rules, merger.pinned
        )
        rows, keys, best, sources, anchors = take(
            self.tables, picker.places, filled, merger.rows, scores, merger.sources, merger.anchors
        )
        propensities = picker.propensities[:filled].tobytes()
        features = (
            self.gatherer.features[:, picker.places[:filled]].T.tobytes() if ask.logged else b""
        )
        return Page(rows, keys, best, sources, anchors, propensities, merger.more, features)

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
