"""Trains on the earlier part of the log, and scores feeds against the later part."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np

from palate.bundle.bundle import SNAPSHOT_FOLDER, load_bundle
from palate.config import SOURCES, FeedSettings, Quotas, load_settings
from palate.errors import InputError
from palate.evaluation.metrics import Metrics
from palate.feed.ranking import Ranking
from palate.progress import progress_bar
from palate.records import DAY, Rows, Table
from palate.state.catalogue import showable
from palate.state.columns import copied_columns, open_columns
from palate.state.counters import ActionWeights
from palate.state.writes import finish_interrupted_import
from palate.storage.store import Profile, existing_store
from palate.training.content import Say
from palate.training.dataset import Histories, Likes, Mask, read_dataset
from palate.training.train import Training

Split = Literal["time", "last"]
_MAX_USERS = 25_000


class Report(NamedTuple):
    metrics: dict[str, Metrics]
    items: int
    strangers: int


class _Test(NamedTuple):
    kept: Mask  # of the events, in order of arrival
    liked: Likes
    now: int


def evaluate(data: Path, split: Split, k: int, test_share: float, say: Say = print) -> Report:
    """The served bundle is left alone: the one trained here is thrown away."""
    settings, store = load_settings(data), existing_store(data)
    finish_interrupted_import(data, store)
    dataset, weights = read_dataset(store), ActionWeights(settings.actions)
    events = dataset.events()
    histories = Histories(events, dataset.users)
    keys = histories.entries["item"]
    likes = histories.likes(np.unique(keys, return_inverse=True)[1], weights)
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
        Training(dataset.keeping(test.kept), settings, data, Path(scratch), test.now, say).run()
        bundle = load_bundle(Path(scratch))
        columns = copied_columns(open_columns(Path(scratch) / SNAPSHOT_FOLDER), None)
    feed = settings.feeds["home"]
    ranking = Ranking(columns, bundle, weights, max(feed.candidates, k))
    rows = ranking.tables.find(keys)
    known = likes.where(test.kept[histories.arrivals[likes.places]])
    recent = known.times > known.times.max(initial=0) - 7 * DAY
    popular = {
        "popular": _most_liked(ranking, rows[known.places], test.now),
        "popular last week": _most_liked(ranking, rows[known.places[recent]], test.now),
    }
    wanted = defaultdict(set)
    for user, place in zip(test.liked.users.tolist(), test.liked.places.tolist(), strict=True):
        wanted[user].add(int(rows[place]))
    metrics = {name: Metrics(k) for name in ("feed", *SOURCES[1:], *popular)}
    users, strangers = list(wanted)[:: len(wanted) // _MAX_USERS + 1], 0
    with progress_bar("scoring", len(users), " users") as bar:
        for user in users:
            first, end = histories.starts[user : user + 2]
            end = first + np.count_nonzero(test.kept[histories.arrivals[first:end]])
            strangers += end == first
            pages = _pages(ranking, histories.profile(user, end), feed, k, test.now, user)
            for name, ordered in popular.items():
                top = ordered[: k + end - first]
                pages[name] = top[~np.isin(top, rows[first:end])]
            for name, page in pages.items():
                metrics[name].add(page.tolist(), wanted[user])
            bar.update()
    items = len(showable(columns, np.arange(columns.count, dtype=np.int32), test.now))
    return Report(metrics, items, int(strangers))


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


def _pages(
    ranking: Ranking, profile: Profile, feed: FeedSettings, k: int, now: int, seed: int
) -> dict[str, Rows]:
    """The feed's page, and each source's own best."""
    profile = ranking.with_tastes(profile)
    pages = {"feed": ranking.page(profile, feed, k, now, seed).rows}
    for source in SOURCES[1:]:
        alone = FeedSettings(k, sources=Quotas(**dict.fromkeys(SOURCES[1:], 0) | {source: k}))
        count = ranking.propose(profile, alone, 0, now, seed)
        pages[source] = ranking.merger.rows[np.argsort(-ranking.merger.merits[:count])]
    return pages
