"""Chooses the logged pages that a target may be scored on, and weighs their slots."""

from collections import Counter
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from palate.bundle import shelf
from palate.bundle.bundle import SNAPSHOT_FOLDER
from palate.config import FeedSettings, load_settings
from palate.errors import InputError
from palate.evaluation.names import bundle_called, require_known
from palate.evaluation.off_policy.replay import Past, Rerun
from palate.evaluation.off_policy.slots import Comparison, Slots, joined
from palate.progress import progress_bar
from palate.state.columns import open_columns
from palate.state.counters import ActionWeights
from palate.state.identities import NOBODY
from palate.state.writes import finish_interrupted_import
from palate.storage.opening import existing_store
from palate.storage.served import read_samples
from palate.storage.served_records import ServedPage, Trace
from palate.training.dataset import read_dataset
from palate.training.outcomes import Reactions

MOST_PAGES = 50_000
_TRIALS = 200
# Why a page was left out.
TRAINED_ON = "came before the bundle's last training event"
BUNDLE_GONE = "were served by a bundle that is no longer kept"
ERASED = "belong to deleted users"
STALE_FILTER = "had a filter on an attribute that no item has now"
OTHER_TEMPERATURE = "lack the latest temperature"
OVER_CAP = f"are older than the latest {MOST_PAGES:,}"


class Target(NamedTuple):
    feed: str = ""  # by default, each page's own settings
    bundle: str = ""  # likewise
    logged: str = "home"

    @property
    def keeps_settings(self) -> bool:
        return self.feed in ("", self.logged)


class Evidence(NamedTuple):
    target: Target
    pages: list[ServedPage]  # in the order of their slots
    slots: Slots
    trials: list[Comparison]  # a few of the pages, to try other temperatures on
    left_out: Counter[str]


class NoPagesError(InputError):
    def __init__(self, target: Target, left_out: Counter[str]) -> None:
        super().__init__(f"the log has no usable sampled page of feed {target.logged}")
        self.left_out = left_out


def gather(data: Path, target: Target) -> Evidence:
    settings, store = load_settings(data), existing_store(data)
    if target.feed:
        require_known("feed", target.feed, list(settings.feeds))
    target = target._replace(bundle=target.bundle and bundle_called(data, target.bundle))
    finish_interrupted_import(data, store)
    pages, traces, left_out = _usable(data, target)
    if not pages:
        if not left_out:
            require_known("feed", target.logged, list(settings.feeds))
        raise NoPagesError(target, left_out)
    dataset, weights = read_dataset(store), ActionWeights(settings)
    outcomes = Reactions(dataset, weights).to(pages)
    order = sorted(
        np.flatnonzero(outcomes.users != NOBODY).tolist(),
        key=lambda number: (target.bundle or pages[number].bundle, pages[number].time),
    )
    left_out += Counter({ERASED: len(pages) - len(order)})
    past, reruns = Past(dataset, pages, np.unique(outcomes.users)), dict[str, Rerun]()
    used, parts, trials = list[ServedPage](), list[Slots](), list[Comparison]()
    with progress_bar("replaying", len(order), " pages") as bar:
        for number in order:
            bar.update()
            page, trace, user = pages[number], traces[number], int(outcomes.users[number])
            if (bundle := target.bundle or page.bundle) not in reruns:
                reruns[bundle] = Rerun(data, store, weights, bundle, past, page.time)
            feed = settings.feeds[target.feed] if target.feed else trace.feed
            other = structs.replace(trace, feed=feed)
            if bundle != page.bundle or _unshuffled(feed) != _unshuffled(trace.feed):
                try:
                    other.choice = reruns[bundle].choice(page, trace, user, feed)
                except InputError:
                    left_out[STALE_FILTER] += 1
                    continue
            liked = outcomes.liked[outcomes.of(number)]
            comparison = Comparison(reruns[bundle].ranking, page, user, liked, trace, other)
            if not trials or page.seed % len(order) < _TRIALS:
                trials.append(comparison)
            used.append(page)
            parts.append(comparison.slots())
    if not used:
        raise NoPagesError(target, left_out)
    return Evidence(target, used, joined(parts), trials, left_out)


def _usable(data: Path, target: Target) -> tuple[list[ServedPage], list[Trace], Counter[str]]:
    """By time alone: to ask whether a page's own events were trained on would select by outcome."""
    kept, left_out = {"", *shelf.all_bundle_names(data)}, Counter[str]()
    folder = shelf.bundle_folder(data, target.bundle)
    # The snapshot is the log up to the manifest's position.
    trained_until = open_columns(folder / SNAPSHOT_FOLDER).total("last_time") if folder else 0
    pages, traces = list[ServedPage](), list[Trace]()
    for sample, _ in read_samples(data):
        if (page := sample.page).feed != target.logged or not sample.trace:
            continue
        if page.bundle != target.bundle and page.time <= trained_until:
            left_out[TRAINED_ON] += 1
        elif (target.bundle or page.bundle) not in kept:
            left_out[BUNDLE_GONE] += 1
        elif len(pages) == MOST_PAGES:
            left_out[OVER_CAP] += 1
        else:
            pages.append(page)
            traces.append(sample.trace)
    # Or the pages from before a temperature was set would outweigh those that it explored.
    served = zip(pages, (trace.feed.temperature for trace in traces), strict=True)
    _, latest = max(((page.time, heat) for page, heat in served if heat), default=(0, 0))
    alike = [trace.feed.temperature == latest for trace in traces]
    left_out += Counter({OTHER_TEMPERATURE: alike.count(False)})
    return list(compress(pages, alike)), list(compress(traces, alike)), left_out


def _unshuffled(feed: FeedSettings) -> FeedSettings:
    """Less the settings that change no candidate and no score."""
    return structs.replace(feed, temperature=0.0, swap_rate=0.0)
