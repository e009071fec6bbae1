"""The request path: profile, sources, features, trees, rules. Training replays the same steps."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from msgspec import Struct, structs

from palate._ext.causes import Causes
from palate._ext.explore import ROOM, Explorer
from palate._ext.features import Gatherer
from palate._ext.merge import Merger
from palate._ext.meters import Stopwatch
from palate._ext.pages import Cutter
from palate._ext.rules import Rules
from palate._ext.sampling import Picker
from palate._ext.tables import DIFFERENT_DECK, NEIGHBOURS, NEWCOMERS_DECK, VECTOR, Tables
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.bundle.schema import NO_GROUP, group_of
from palate.bundle.second_pass import HISTORY
from palate.config import MAX_CANDIDATES
from palate.feed.filters import Filters
from palate.feed.plan import Plan
from palate.feed.untrained import UntrainedScorer
from palate.filtering import Filter, both
from palate.records import Floats, Rows
from palate.state import neighbours
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.state.feed_ids import KNOWN_USER, NEWCOMERS
from palate.state.meters import FEATURING, RULES, SOURCING, TREES
from palate.state.profiles import decode_declared
from palate.state.tastes import TasteMaker
from palate.storage.served_records import Choice
from palate.storage.store import NO_PROFILE, Profile

_CAPACITY = MAX_CANDIDATES + ROOM
_NO_ITEMS = np.zeros(0, VECTOR)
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
    decks: memoryview | None = None  # the bandits'; with none, nothing is explored


class Page(Struct, gc=False):
    """Packed columns, with one entry for each slot."""

    packed_rows: bytes
    keys: bytes
    scores: bytes
    sources: bytes  # places in config.SOURCES
    anchors: bytes  # the row of the user's item that led to this one, or -1
    propensities: bytes
    swaps: bytes = b""
    more: bool = False
    candidates: int = 0  # so many are in the ranking's buffers
    features: bytes = b""  # a row for each slot, if the page is logged
    choice: Choice | None = None  # likewise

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
        self.tables = Tables(
            columns, bundle.link_starts, bundle.links, bundle.cues, bundle.cue_links
        )
        self.viewer = Viewer(self.tables, weights)
        self.merger = merger = Merger(self.viewer, _CAPACITY)
        self.watch = Stopwatch(merger.sources)
        models = bundle.sequence, bundle.graph, bundle.aspects
        spaces = (model.items if model else _NO_ITEMS for model in models)
        self.gatherer = Gatherer(self.viewer, _CAPACITY, columns.listings["plays"], *spaces)
        self.degraded, self.cohort = False, KNOWN_USER
        self.rules, self.picker = Rules(self.viewer, merger.rows), Picker(_CAPACITY)
        self._explorer = Explorer(self.viewer, merger.rows, merger.sources, merger.anchors)
        self._scores = np.zeros(self.gatherer.features.shape[1], np.float32)
        self._cutter = Cutter(self.tables, merger, self._scores, self.picker)
        self._scorer = bundle.scorer or UntrainedScorer()
        self.attribution = bundle.attribution or UntrainedScorer()
        self.causes = Causes(self.viewer, self.gatherer, self._scorer, merger.rows)
        self.profile, self.engagements = NO_PROFILE, columns.items["engagements"]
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
        viewer.heed(profile.searches)
        viewer.relate(profile.relations, user)
        if profile.tastes_stamp != self._tastes.stamp:
            profile = self._tastes.remade(viewer, profile)
            self.tally.taste_misses += bool(profile.tastes)
        self.profile = profile
        if profile.learned:
            viewer.learn(profile.learned)
        person = decode_declared(profile.declared) if profile.declared else None
        if profile.inferred and self.bundle.inference:
            person = self.bundle.inference.completed(person, profile.inferred)
        if person:
            group = group_of(person)
            uncached = viewer.adopt(profile.tastes, self.bundle.facts.schema.traits(person))
        else:
            group, uncached = NO_GROUP, viewer.adopt(profile.tastes)
        self._group = self._groups[group]
        self.cohort = KNOWN_USER if viewer.liked_count else NEWCOMERS + group
        self.tally.neighbour_lookups += viewer.anchor_count
        self.tally.neighbour_misses += len(uncached)
        self.degraded = bool(uncached) and not self._look_up(uncached, seconds_left)

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """For work that no user is served, which the server's status must leave out."""
        counted, self.tally = self.tally, Tally()
        try:
            yield
        finally:
            self.tally = counted

    def current(self, profile: Profile) -> Profile:
        """With its tastes and vectors up to date. Load a user after this, not before."""
        if profile.tastes_stamp == self._tastes.stamp:
            return profile
        self.viewer.read(profile.history)
        return self._tastes.remade(self.viewer, profile)

    def page(self, ask: Ask) -> Page:
        self.tally.feeds += 1
        page = self._rank(ask, self.propose(ask))
        breaches = self.picker.breaches
        if breaches and page.more:  # the spacing may be kept with more varied candidates
            varied = self._rank(ask, self.propose(ask, *ask.plan.varied(ask.size)))
            if len(varied.keys) == len(page.keys) and self.picker.breaches < breaches:
                return structs.replace(varied, more=True)
            page.candidates = varied.candidates
        return page

    def propose(self, ask: Ask, per_author: int = 0, per_category: int = 0) -> int:
        """Fill the merger with candidates, and return their number."""
        plan, lead, every = ask.plan, ask.plan.lead, ask.plan.lead_every
        if lead == NEWCOMERS_DECK:
            lead, every = (lead + self.cohort - NEWCOMERS, every) if self.cohort else (lead, 0)
        self._explorer.deal(
            ask.decks, ask.slot, ask.size, lead, every, plan.feed.explore_after, plan.explore_every
        )
        if lead == DIFFERENT_DECK:  # its candidates only give logged features their scale
            self.viewer.hold(b"")  # or a few refreshes would use the deck up
            limit = plan.feed.candidates if ask.logged else 0
            return self.merge(structs.replace(ask, size=0), plan.quotas, limit, 0, 0)
        count = self.merge(ask, plan.quotas, plan.feed.candidates, per_author, per_category)
        if not plan.feed.fill and not self.merger.more:
            limit = max(plan.feed.candidates, ask.size + 1)
            count = self.merge(ask, plan.stretched(ask.size), limit, per_author, per_category)
        return count

    def merge(
        self, ask: Ask, quotas: tuple[int, ...], limit: int, per_author: int, per_category: int
    ) -> int:
        plan = ask.plan
        tree = both(plan.feed.filter, ask.filter)
        for _ in range(_FILTER_TRIES):
            match = self.filters.match(tree, ask.now) if tree else None
            if match and ask.filter:
                match.refuse_unknown(ask.filter)
            count = self.merger.merge(
                quotas, limit, ask.size, self._group, ask.now, plan.authors, plan.pins, match,
                ask.focus, per_author, per_category, plan.feed.fill, self._explorer,
            )  # fmt: skip
            # Otherwise an item may have appeared that the filter knew nothing about.
            if not match or self.filters.is_current(match):
                break
        return count

    def score(self, ask: Ask, count: int, exploring: bool = False) -> Floats:
        """Of the merger's first rows: the ranker's scores, with dislikes and boosts."""
        feed, scores, rules = ask.plan.feed, self._scores, self.rules
        watch = self.watch
        watch.count(count)
        watch.lap(SOURCING)
        if count:
            self.gatherer.gather(self.merger.rows, count, ask.now)
            watch.lap(FEATURING)
            self._scorer.score(self.gatherer.features, count, scores)
            if second_pass := self.bundle.second_pass:
                latest, features = self.viewer.latest(HISTORY), self.gatherer.features
                second_pass.adjust(latest, self.merger.rows, features, scores, count)
            watch.lap(TREES)
        rules.start(
            self._explorer.seat(count, scores) if exploring else count, scores,
            feed.dislike_penalty, feed.author_spacing, feed.category_spacing,
            feed.duplicate_similarity, ask.earlier, ask.slot, feed.search_every,
            self.merger.searched,
        )  # fmt: skip
        for tree, amount in ask.plan.boosts:
            rules.boost(scores, self.filters.match(tree, ask.now).bits, amount)
        return scores

    def _rank(self, ask: Ask, count: int) -> Page:
        merger, picker, feed = self.merger, self.picker, ask.plan.feed
        scores = self.score(ask, count, exploring=True)
        filled = picker.pick(
            scores, count, ask.size, feed.temperature, ask.seed, self.rules, merger.pinned,
            feed.swap_rate, self._explorer,
        )  # fmt: skip
        more = filled == ask.size if ask.plan.lead == DIFFERENT_DECK else merger.more
        page = Page(*self._cutter.cut(filled), more, count)
        self.watch.lap(RULES)
        return self._with_sample(page, count, ask.now) if ask.logged and filled else page

    def _with_sample(self, page: Page, count: int, now: int) -> Page:
        """An item that was drawn from outside the candidates is described as if among them."""
        merger, candidates = self.merger, self.merger.rows[:count]
        keys, scores = self.columns.items["key"][candidates], self._scores[:count]
        choice = Choice(keys.tobytes(), scores.tobytes(), merger.pinned, merger.searched)
        places = self.picker.places[: len(page.sources)].copy()
        if len(drawn := np.flatnonzero(places >= count)):
            rows = np.append(candidates, np.setdiff1d(page.rows[drawn], candidates))
            places[drawn] = (page.rows[drawn, None] == rows).argmax(axis=1)
            self.gatherer.gather(rows, len(rows), now)
        features = self.gatherer.features[:, places].T.tobytes()
        return structs.replace(page, features=features, choice=choice)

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
