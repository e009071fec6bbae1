"""The errand that measures where served slots went, and what became of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from palate.api.insight.items import live_catalogue, shared_store, summaries
from palate.bundle.shelf import manifest_of
from palate.config import SOURCES
from palate.errors import PalateError
from palate.evaluation.metrics import gini
from palate.records import HOUR, Erasure, Events, Merge, Record, keys_of, wall_clock
from palate.state.catalogue import showable
from palate.state.counters import ActionWeights
from palate.state.identities import NOBODY
from palate.state.profiles import IMPRESSION_CODE
from palate.state.settings_watch import accepted_settings
from palate.storage.latest import records_since
from palate.storage.served import read_latest
from palate.storage.served_records import ServedPage
from palate.training.dataset import Dataset, dataset_of
from palate.training.outcomes import Reactions
from palate.v1 import insight_pb2 as api

_MOST_PAGES, _MOST_SLOTS = 100_000, 2_000_000
_POSITIONS = 50
_MOST_SERVED = 7


def exposure(data: Path, hours: int) -> bytes:
    response, pages, slots = api.GetExposureResponse(), list[ServedPage](), 0
    for page in read_latest(data, wall_clock() - hours * HOUR):
        if len(pages) == _MOST_PAGES or (slots := slots + len(page.sources)) > _MOST_SLOTS:
            response.truncated = True
            break
        pages.append(page)
    if pages:
        response.pages = len(pages)
        _add_spread(response, data, pages)
        _add_clicks(response, data, pages)
    return response.SerializeToString()


def _add_spread(response: api.GetExposureResponse, data: Path, pages: list[ServedPage]) -> None:
    columns, tables = live_catalogue(data)
    rows = tables.find(np.frombuffer(b"".join(page.items for page in pages), "<i8"))
    shelf = showable(columns, np.arange(columns.count, dtype=np.int32), wall_clock())
    slots = np.bincount(rows[rows >= 0], minlength=columns.count)[shelf]
    response.catalogue_items, response.served_items = len(shelf), int(np.count_nonzero(slots))
    if not slots.any():
        return
    response.gini = gini(slots)
    response.exposure_curve.extend(_curve(slots))
    if (engagements := columns.items["engagements"][shelf]).any():
        response.engagement_curve.extend(_curve(engagements))
    top = np.argsort(-slots, kind="stable")[: min(_MOST_SERVED, response.served_items)]
    for item, count in zip(summaries(columns, tables, shelf[top]), slots[top], strict=True):
        response.most_served.add(item=item, slots=int(count))


def _curve(counts: NDArray[np.integer]) -> list[float]:
    """The share of the total that the largest 0, 1, ... 100 percent of the counts have."""
    shares = np.append(0, np.sort(counts)[::-1].cumsum()) / counts.sum()
    return np.interp(np.linspace(0, 1, 101), np.linspace(0, 1, len(shares)), shares).tolist()


def _add_clicks(response: api.GetExposureResponse, data: Path, pages: list[ServedPage]) -> None:
    dataset = _sequel(data, pages)
    outcomes = Reactions(dataset, ActionWeights(accepted_settings(data))).to(pages)
    sizes, liked = np.diff(outcomes.starts), outcomes.liked
    impressions = np.count_nonzero(dataset.events()["action"] == IMPRESSION_CODE)
    response.has_impressions = bool(impressions >= max(liked.sum(), 1))
    shown = (
        outcomes.seen if response.has_impressions else np.repeat(outcomes.users != NOBODY, sizes)
    )

    def counts(groups: NDArray[np.integer], names: Sequence[str]) -> Iterator[api.SlotCount]:
        sums = (
            np.bincount(part, minlength=len(names))
            for part in (groups, groups[shown], groups[liked])
        )
        for name, served, seen, clicked in zip(names, *sums, strict=False):
            if served:
                yield api.SlotCount(name=name, served=served, shown=seen, clicked=clicked)

    sources = np.frombuffer(b"".join(page.sources for page in pages), np.uint8)
    response.sources.extend(sorted(counts(sources, SOURCES), key=lambda count: -count.served))
    offsets = np.array([page.slot for page in pages]) - outcomes.starts[:-1]
    positions = np.arange(len(sources)) + np.repeat(offsets, sizes)
    response.positions.extend(counts(positions, [f"{n + 1}" for n in range(_POSITIONS)]))


def _sequel(data: Path, pages: list[ServedPage]) -> Dataset:
    """What the log has of these pages and their users, since the first was served."""
    first, names = min(pages, key=attrgetter("time")), {page.feed_id for page in pages}
    trained = 0  # all that its bundle learned from came before it, imports included
    with suppress(PalateError):
        trained = manifest_of(data, first.bundle).log_position
    users = np.unique(keys_of({page.user_id for page in pages}))
    kept: list[tuple[int, Record]] = []
    for position, record in records_since(shared_store(data), first.time, trained):
        if isinstance(record, Merge | Erasure):
            kept.append((position, record))
        elif isinstance(record, Events):
            events = record.table
            theirs = users[np.searchsorted(users[:-1], events["user"])] == events["user"]
            wanted = theirs & (events["time"] >= first.time)
            if record.feed_ids:
                wanted |= [name in names for name in record.feed_ids]
            if wanted.any():
                kept.append((position, record.select(np.flatnonzero(wanted))))
    return dataset_of(reversed(kept))
