"""Chooses each bandit's arms, and draws their posteriors into decks."""

from itertools import pairwise

import numpy as np

from palate._ext.betas import beta_draws, fill_rounds
from palate._ext.tables import (
    ARMS,
    DIFFERENT_DECK,
    DISCOVERY_DECK,
    NEWCOMERS_DECK,
    TRENDING_DECK,
    Tables,
)
from palate.bundle.schema import GROUPS
from palate.records import Keys, Mask, Rows, Table
from palate.state.bandits.history import Posteriors
from palate.state.bandits.ledger import EVERYONE, Counts, Ledger, Tally
from palate.state.catalogue import showable
from palate.state.columns import Columns
from palate.state.feed_ids import NEWCOMERS

Weighted = list[tuple[Tally, float]]
_POPULAR = 64
_LEADERS = 48
_PRIOR_PER_DOUBLING = 0.6  # in hits
_BORROWED_HITS = 5  # what a wider cohort's counts are worth to a narrower one, at most
_SAMPLED = 1024
_NEW_DAYS = 3
_NEW_ARMS = 96
# In some rounds new items beat all others, however unlike anyone's tastes, until they have had
# enough impressions for a usual item to get so many hits.
_FAVOURED_ROUNDS, _FAVOUR, _TRIAL = 24, 8 * 512, 2
_HIGHEST_CODE = 16_000
_PROVEN = 20  # engagements, after which the ranker can judge an item
_DISCOVERY_PRIOR = 3.0  # in hits
_DISCOVERY_HOPE = 0.5  # an untried item's click rate, over that of all items


class Dealer:
    """The same counts, catalogue and seed always give the same decks."""

    def __init__(
        self, ledger: Ledger, columns: Columns, tables: Tables, now: int, seed: int
    ) -> None:
        self._ledger, self._columns, self._tables = ledger, columns, tables
        self._now, self._seed = now, seed
        self.posteriors: dict[int, Posteriors] = {}  # of the decks that it has dealt
        self._known_leaders: dict[tuple[tuple[Tally, float], ...], Rows] = {}
        # Where few items have been liked yet, new ones and then any others make up the number.
        rows = np.arange(min(columns.count, ARMS), dtype=np.int32)
        listed = _distinct(columns.trending[: 2 * _POPULAR], columns.fresh, rows)
        self._popular = showable(columns, listed[listed >= 0], now)[:_POPULAR]

    def deal_trending(self, decks: Table, burst: int, with_groups: bool) -> None:
        """BMAB: the loyal counts in calm traffic, and the curious ones in a burst."""
        everyone, newcomers = (self._ledger.tallies(burst, c) for c in (EVERYONE, NEWCOMERS))
        rate = _click_rate(everyone)
        self._deal_popular(decks, TRENDING_DECK, [everyone], rate)
        for group in range(GROUPS if with_groups else 1):
            if own := self._ledger.tallies(burst, NEWCOMERS + group):
                levels = [everyone, newcomers, own] if group else [everyone, own]
                self._deal_popular(decks, NEWCOMERS_DECK + group, levels, rate)
            else:
                decks["count"][NEWCOMERS_DECK + group] = 0

    def _deal_popular(self, decks: Table, deck: int, levels: list[Weighted], rate: float) -> None:
        """Before any count, the more popular item is believed the better."""
        popular = self._popular
        leaders = [self._shared_leaders(level, rate) for level in levels]
        keys = self._keys(_distinct(popular, *leaders))
        hits, misses = _pooled([_counts(level, keys) for level in levels], _BORROWED_HITS / rate)
        doubt = 1 + np.minimum(np.arange(len(keys)), len(popular)) / (2 + 2 * len(keys) ** 0.5)
        # Among many arms, a vague prior would always hand the win to an untried one.
        prior = max(np.log2(max(len(keys), 1)) * _PRIOR_PER_DOUBLING, 1)
        alphas, betas = prior + hits, prior * doubt * (1 / rate - 1) + misses
        best = np.argsort(betas / alphas, kind="stable")
        self._fill(decks, deck, keys[best], alphas[best], betas[best])

    def deal_discovery(self, decks: Table) -> None:
        """New items, the promising and the untried; and a plain sample of the catalogue."""
        columns, tallies = self._columns, self._ledger.all_tallies()
        sample, rate = self._sample(), _click_rate(tallies)
        decks["keys"][DIFFERENT_DECK, : len(sample[:ARMS])] = self._keys(sample[:ARMS])
        decks["count"][DIFFERENT_DECK] = len(sample[:ARMS])
        engagements = columns.items["engagements"]
        proven = max(_PROVEN, np.median(engagements[sample]) + 1 if len(sample) else 0)
        fresh = showable(columns, columns.fresh[columns.fresh >= 0], self._now)
        rows = _distinct(fresh, self._leaders(tallies, rate, _SAMPLED), sample)
        rows = rows[engagements[rows] < proven]
        is_new = columns.items["born"][rows] > columns.totals["last_day"] - _NEW_DAYS
        hits, misses = _pooled([_counts(tallies, keys := self._keys(rows))], 0)
        alphas = _DISCOVERY_PRIOR + hits
        betas = _DISCOVERY_PRIOR * (1 / (rate * np.where(is_new, 1, _DISCOVERY_HOPE)) - 1) + misses
        seats = beta_draws(alphas, betas, self._seed) + (is_new & (is_new.cumsum() <= _NEW_ARMS))
        best = np.argsort(-seats, kind="stable")[:ARMS]
        untried = is_new & (hits + misses < _TRIAL / rate)
        self._fill(decks, DISCOVERY_DECK, keys[best], alphas[best], betas[best], untried[best])

    def _sample(self) -> Rows:
        """Uniform among the items that may be shown, in random order."""
        columns, random = self._columns, np.random.default_rng(self._seed)
        tried = random.choice(columns.count, min(columns.count, 2 * _SAMPLED), replace=False)
        rows = showable(columns, tried.astype(np.int32), self._now)
        if len(rows) < ARMS and len(tried) < columns.count:  # most items are gone
            rows = showable(columns, np.arange(columns.count, dtype=np.int32), self._now)
            rows = random.choice(rows, min(len(rows), _SAMPLED), replace=False)
        return rows[:_SAMPLED]

    def _shared_leaders(self, tallies: Weighted, rate: float) -> Rows:
        """Every cohort's deck asks for those of the wider cohorts."""
        if (key := tuple(tallies)) not in self._known_leaders:
            self._known_leaders[key] = self._leaders(tallies, rate, _LEADERS)
        return self._known_leaders[key]

    def _leaders(self, tallies: Weighted, rate: float, count: int) -> Rows:
        """The best by click rate, with a little doubt of small counts."""
        found, merits = [np.zeros(0, np.int64)], [np.zeros(0)]
        for tally, weight in tallies:
            places = np.flatnonzero(tally.counts[:, 0])
            hits, shown = weight * tally.counts[places].T
            found.append(tally.keys[places])
            merits.append(hits / (np.maximum(shown, hits) + 3 / rate))
        keys, merit = np.concatenate(found), np.concatenate(merits).astype(np.float32)
        if len(keys) > 4 * count:
            passing = merit >= np.partition(merit, -4 * count)[-4 * count]
            keys, merit = keys[passing], merit[passing]
        rows = self._tables.find(keys[np.lexsort((keys, -merit))[: 4 * count]])
        return showable(self._columns, rows[rows >= 0], self._now)[:count]

    def _keys(self, rows: Rows) -> Keys:
        return self._columns.items["key"][rows]

    def _fill(
        self,
        decks: Table,
        deck: int,
        keys: Keys,
        alphas: Counts,
        betas: Counts,
        favoured: Mask | None = None,
    ) -> None:
        self.posteriors[deck] = Posteriors(keys, alphas, betas)
        rounds = np.zeros_like(decks["rounds"][deck])
        fill_rounds(alphas, betas, self._seed ^ deck + 1 << 48, rounds)
        if favoured is not None:
            rounds[:_FAVOURED_ROUNDS, np.flatnonzero(favoured)] += _FAVOUR
        decks["rounds"][deck] = rounds.clip(None, _HIGHEST_CODE)
        decks["keys"][deck, : len(keys)], decks["count"][deck] = keys, len(keys)


def _distinct(*parts: Rows) -> Rows:
    rows = np.concatenate(parts)
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def _counts(tallies: Weighted, keys: Keys) -> Counts:
    return sum((weight * tally.of(keys) for tally, weight in tallies), np.zeros((len(keys), 2)))


def _click_rate(tallies: Weighted) -> float:
    """Engagement that no impression explains says nothing of it."""
    hits, shown = 1.0, 10.0
    for tally, weight in tallies:
        hits += weight * np.minimum(*tally.counts.T).sum()
        shown += weight * tally.counts[:, 1].sum()
    return float(np.float32(np.clip(hits / shown, 0.002, 0.5)))


def _pooled(levels: list[Counts], most: float) -> tuple[Counts, Counts]:
    """Hits and misses of the narrowest cohort, with a prior from the rest of the wider ones."""
    borrowed = np.zeros_like(levels[0])
    for wider, narrower in pairwise(levels):
        borrowed += np.maximum(wider - narrower, 0)
        borrowed *= most / np.maximum(borrowed.max(axis=1, keepdims=True), most)
    # Rounded, so that the order in which events were added up makes no difference.
    hits, shown = (borrowed + levels[-1]).astype(np.float32).astype(np.float64).T
    return hits, np.maximum(shown - hits, 0)
