"""Why a user's feed has an item, or why not, for the engineer. It leaves no trace."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec import structs

from palate._ext.features import FEATURES
from palate._ext.tables import DIFFERENT_DECK
from palate.config import SOURCES, Quotas
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Page, Ranking
from palate.feed.serving import Case
from palate.records import SECOND, Floats
from palate.state.columns import DECLARED, TAKEN_DOWN

# Settings that can keep a well-scored item off a page, each with the value that turns it off.
_PAGE_RULES: dict[str, object] = {
    "duplicate_similarity": 0.0,
    "author_spacing": 0,
    "category_spacing": 0,
    "search_every": 0,
    "pinned": (),
    "explore_every": 0,
    "newcomer_every": 0,
    "temperature": 0.0,
    "swap_rate": 0.0,
}
_FOLLOWED = FEATURES.index("followed")


@dataclass
class Finding:
    features: Floats
    score: float
    rank: int  # from 1, among the candidates, by score
    candidates: int
    changes: dict[str, float]  # to the trees' score
    sources: list[str]  # the one that got there first, and then those that would have
    rules: list[str] = field(default_factory=list)  # that dropped it
    slot: int = 0  # from 1, on the page


def inquire(ranking: Ranking, case: Case, row: int) -> tuple[Finding, Page]:
    """The page comes last, so the ranking still holds it."""
    with ranking.uncounted():
        return _inquire(ranking, case, row)


def _inquire(ranking: Ranking, case: Case, row: int) -> tuple[Finding, Page]:
    case.load(ranking)
    finding = scored(ranking, case.ask, row)
    is_candidate, others = bool(finding.sources), _proposers(ranking, case.ask, row)
    finding.sources = list(dict.fromkeys([*finding.sources, *others]))
    finding.rules = list(_bars(ranking, case, row, bool(finding.features[_FOLLOWED])))
    page = _page(ranking, case, case.ask)
    if row in page.rows:
        place = page.rows.tolist().index(row)
        finding.slot, finding.rules = place + 1, []
        finding.sources = list(dict.fromkeys([SOURCES[page.sources[place]], *finding.sources]))
    elif not finding.rules and case.ask.plan.feed.draw != "ranked":
        finding.rules = ["draw"]
    elif not finding.rules and finding.sources and not is_candidate:
        finding.rules = ["candidates"]  # earlier sources took its source's room
    elif not finding.rules and is_candidate and finding.rank <= case.ask.size:
        finding.rules = _displacers(ranking, case, row)
    return finding, page


def _page(ranking: Ranking, case: Case, ask: Ask) -> Page:
    case.load(ranking)
    return ranking.page(ask)


def _with_feed(ask: Ask, **changes: object) -> Ask:
    return structs.replace(ask, plan=Plan(structs.replace(ask.plan.feed, **changes)))


def scored(ranking: Ranking, ask: Ask, row: int) -> Finding:
    """An item that is no candidate is scored as one more."""
    if drawn := ask.plan.lead == DIFFERENT_DECK:  # it has no candidates to be measured against
        ask = _with_feed(ask, draw="ranked")
    merger, candidates = ranking.merger, ranking.propose(ask)
    places = np.flatnonzero(merger.rows[:candidates] == row)
    sources = [SOURCES[merger.sources[place]] for place in places]
    place, count = (places[0], candidates) if sources else (candidates, candidates + 1)
    merger.rows[place] = row
    plain = float(ranking.score(_with_feed(ask, boosts=(), dislike_penalty=0.0), count)[place])
    unboosted = float(ranking.score(_with_feed(ask, boosts=()), count)[place])
    scores = ranking.score(ask, count)[:count]
    features, score = ranking.gatherer.features[:, place].copy(), float(scores[place])
    changes = {"dislike_penalty": unboosted - plain, "boosts": score - unboosted}
    if ranking.bundle.second_pass:
        base, shares = ranking.attribution.shares(features)
        changes["second_pass"] = plain - base - shares.sum()
    rank = 1 + int(np.count_nonzero(scores > score))
    return Finding(features, score, rank, candidates, changes, [] if drawn else sources)


def _proposers(ranking: Ranking, ask: Ask, row: int) -> Iterator[str]:
    """Each source is asked alone, for its usual number."""
    if ask.plan.feed.authors == "followed" or ask.plan.lead == DIFFERENT_DECK:
        return
    for place, (name, quota) in enumerate(
        zip(Quotas.__struct_fields__, ask.plan.quotas, strict=True)
    ):
        alone = tuple(quota * (other == place) for other in range(len(ask.plan.quotas)))
        count = ranking.merge(structs.replace(ask, size=0), alone, quota, 0, 0) if quota else 0
        if row in ranking.merger.rows[:count]:
            yield name


def _bars(ranking: Ranking, case: Case, row: int, followed: bool) -> Iterator[str]:
    """All that keep the item from being a candidate, by the names that the manual uses."""
    columns, viewer, ask = ranking.columns, ranking.viewer, case.ask
    feed, flags, key = ask.plan.feed, columns.listings["flags"][row], columns.items["key"][row]
    if columns.until[row] <= ask.now // SECOND:
        yield "hidden" if flags & TAKEN_DOWN else "expired" if flags & DECLARED else "unlisted"
    if not viewer.allows(row):
        yield "own_post" if columns.items["author"][row] == case.user & ~15 else "blocked_author"
    if feed.authors == ("others" if followed else "followed"):
        yield "authors"
    for name, tree in (("feed_filter", feed.filter), ("request_filter", ask.filter)):
        if tree and not int(ranking.filters.match(tree, ask.now).bits[row // 64]) >> row % 64 & 1:
            yield name
    held = b"" if ask.plan.lead == DIFFERENT_DECK else case.held
    lists = {"excluded": case.excluded, "earlier_page": case.shown, "served_hold_back": held}
    yield from (name for name, keys in lists.items() if key in np.frombuffer(keys, np.int64))
    history, seen, plan = case.profile.history, case.profile.seen, ask.plan
    for name, reading in (
        ("disliked", (history, b"", 0, 2**63 - 1)),
        ("engaged_hold_back", (history, b"", 0, ask.now - plan.engaged_time)),
        ("seen_hold_back", (history, seen, ask.now - plan.seen_time, 2**63 - 1)),
    ):
        viewer.read(*reading)
        if viewer.blocks(row):
            yield name
            return


def _displacers(ranking: Ranking, case: Case, row: int) -> list[str]:
    """A least set of the page's rules without which the item would be on it."""
    off = {k: v for k, v in _PAGE_RULES.items() if getattr(case.ask.plan.feed, k) != v}
    for name in list(off):
        rest = {other: value for other, value in off.items() if other != name}
        if row in _page(ranking, case, _with_feed(case.ask, **rest)).rows:
            off = rest
    return list(off) if row in _page(ranking, case, _with_feed(case.ask, **off)).rows else []
