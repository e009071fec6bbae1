"""Trains on the earlier part of the log, and scores feeds against the later part."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np

from palate.bundle.bundle import load_bundle
from palate.config import FeedSettings, Quotas, load_settings, only_sources
from palate.errors import InputError
from palate.evaluation.content import ContentReport, Levels, content_report, labels_of
from palate.evaluation.metrics import Metrics
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Ranking
from palate.progress import Say, progress_bar
from palate.records import DAY, Mask, Rows, Table
from palate.state.catalogue import showable
from palate.state.counters import ActionWeights
from palate.state.shortlists import Shortlists
from palate.training.histories import Histories, Likes
from palate.training.run import Training
from palate.training.saved import saved_columns
from palate.training.train import current_dataset

Split = Literal["time", "last"]
_SOURCES = Quotas.__struct_fields__
_MAX_USERS = 25_000
_USUAL_LEVELS = Levels()


class Report(NamedTuple):
    metrics: dict[str, Metrics]
    items: int
    strangers: int
    content: ContentReport


class _Test(NamedTuple):
    kept: Mask  # of the events, in order of arrival
    liked: Likes
    now: int


def evaluate(
    data: Path,
    split: Split,
    k: int,
    test_share: float,
    say: Say = print,
    levels: Levels = _USUAL_LEVELS,
) -> Report:
    """The served bundle is left alone: the one trained here is thrown away."""
    settings, dataset = load_settings(data), current_dataset(data)
    weights = ActionWeights(settings)
    events, labels = dataset.events(), labels_of(list(dataset.items.values()), levels)
    histories = Histories(events, dataset)
    keys = histories.entries["item"]
    feed = settings.feeds["home"]
    likes = histories.likes(np.unique(keys, return_inverse=True)[1], weights, feed.repeats)
    if len(likes.rows) < 10:
        raise InputError(f"evaluation needs at least 10 likes, and {data} has {len(likes.rows)}")
    test = (
        _by_time(events, likes, test_share)
        if split == "time"
        else _by_user(histories, events, likes)
    )
    if not len(test.liked.rows):
        other = "last" if split == "time" else "time"
        raise InputError(f"this split leaves nothing to test on; try --split {other}")
    with TemporaryDirectory(prefix="evaluate-", dir=data) as scratch:
        earlier = dataset.keeping(test.kept)
        training = Training(earlier, settings, data, Path(scratch), test.now, say)
        training.run()
        content = content_report(training, labels, k)
        histories.queries_of = training.corpus.histories.queries_of
        del training, earlier
        bundle = load_bundle(Path(scratch))
        columns = saved_columns(Path(scratch))
    columns.until[np.flatnonzero(columns.listings["created"] > test.now)] = 0
    Shortlists().refresh(columns, np.zeros(0, np.int32), test.now)
    metrics, strangers = _scores(Ranking(columns, bundle, weights), feed, k, histories, likes, test)
    items = len(showable(columns, np.arange(columns.count, dtype=np.int32), test.now))
    return Report(metrics, items, strangers, content)


def _scores(
    ranking: Ranking, feed: FeedSettings, k: int, histories: Histories, likes: Likes, test: _Test
) -> tuple[dict[str, Metrics], int]:
    """Of the feed, each source alone and popularity; and how many users had no history."""
    plan, rows = Plan(feed), ranking.tables.find(histories.entries["item"])
    alone = {name: Plan(FeedSettings(k, only_sources(**{name: k}))) for name in _SOURCES}
    known = likes.where(test.kept[histories.arrivals[likes.places]])
    recent = known.times > known.times.max(initial=0) - 7 * DAY
    popular = {
        "popular": _most_liked(ranking, rows[known.places], test.now),
        "popular last week": _most_liked(ranking, rows[known.places[recent]], test.now),
    }
    wanted = defaultdict(set)
    for user, place in zip(test.liked.users.tolist(), test.liked.places.tolist(), strict=True):
        wanted[user].add(int(rows[place]))
    metrics = {name: Metrics(k) for name in ("feed", *_SOURCES, *popular)}
    users, strangers = list(wanted)[:: len(wanted) // _MAX_USERS + 1], 0
    with progress_bar("scoring", len(users), " users") as bar:
        for user in users:
            first, end = histories.starts[user : user + 2]
            end = first + np.count_nonzero(test.kept[histories.arrivals[first:end]])
            strangers += end == first
            ranking.load(
                int(histories.user_keys[user]),
                histories.profile(user, end, test.now),
                plan,
                test.now,
            )
            pages = {"feed": ranking.page(Ask(plan, k, test.now, user)).rows}
            for name, source in alone.items():
                count = ranking.propose(Ask(source, 0, test.now, user))
                pages[name] = ranking.merger.rows[np.argsort(-ranking.merger.merits[:count])]
            for name, ordered in popular.items():
                top = ordered[: k + end - first]
                pages[name] = top if feed.repeats else top[~np.isin(top, rows[first:end])]
            for name, page in pages.items():
                metrics[name].add(page.tolist(), wanted[user])
            bar.update()
    metrics = {name: found for name, found in metrics.items() if found.shown or name == "feed"}
    return metrics, int(strangers)


def _by_time(events: Table, likes: Likes, share: float) -> _Test:
    now = int(np.quantile(likes.times, 1 - share, method="higher"))
    later = likes.times >= now if now > likes.times.min() else likes.times < now
    return _Test(events["time"] < now, likes.where(later), now)


def _by_user(histories: Histories, events: Table, likes: Likes) -> _Test:
    """Each user's last like, unless it is their only one. What they did after it goes too."""
    is_last = np.diff(likes.users, append=-1) != 0
    liked = likes.where(is_last & (np.diff(likes.users, prepend=-1) == 0))
    cuts = histories.starts[1:].copy()
    cuts[liked.users] = liked.places
    kept = np.ones(len(events), bool)
    kept[histories.arrivals] = np.arange(len(histories.users)) < cuts[histories.users]
    return _Test(kept, liked, int(events["time"].max()))


def _most_liked(ranking: Ranking, rows: Rows, now: int) -> Rows:
    ordered = np.argsort(-np.bincount(rows), kind="stable").astype(np.int32)
    return showable(ranking.columns, ordered, now)
