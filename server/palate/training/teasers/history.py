"""What the log says of items, their teasers, and the clicks on both."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from palate.records import Deletions, Events, Item, Items, ItemTeasers, Teasers, key_of, wall_clock
from palate.state.counters import ActionWeights
from palate.state.profiles import IMPRESSION_CODE
from palate.state.teasers import reactions, source_of, teaser_id_of, title_id_of
from palate.storage.store import Store
from palate.training.dataset import read_dataset
from palate.training.teasers.reward import Arm, Comparison

_LEAST_CLICKS = 100
_PEERS = 6


class Evidence(NamedTuple):
    kind: str
    comparisons: list[Comparison]


@dataclass
class History:
    items: dict[str, Item] = field(default_factory=dict)  # as they are now, oldest first
    teasers: dict[str, list[str]] = field(default_factory=dict)  # those that still stand
    # By the item's key and the teaser's id, and with those that have been replaced.
    texts: dict[tuple[int, str], str] = field(default_factory=dict)
    shown: Counter[tuple[int, str]] = field(default_factory=Counter)
    clicks: Counter[tuple[int, str]] = field(default_factory=Counter)
    # By the item's key.
    impressions: Counter[int] = field(default_factory=Counter)
    engagements: Counter[int] = field(default_factory=Counter)

    def id_of(self, item_id: str, text: str) -> str:
        item = self.items[item_id]
        return title_id_of(source_of(item)) if text == item.title else teaser_id_of(text)

    def arm(self, item_id: str, text: str) -> Arm:
        key = key_of(item_id), self.id_of(item_id, text)
        return Arm(text, self.shown[key], self.clicks[key])

    def writable(self) -> list[Item]:
        """Those that can be served and have a title and a text: the most seen, then the newest."""
        now, found = wall_clock(), reversed(self.items.values())
        live = (item for item in found if not item.hidden and (item.expires or now + 1) > now)
        seen = self.impressions + self.engagements
        worded = (item for item in live if item.title.strip() and item.text.strip())
        return sorted(worded, key=lambda item: -seen[key_of(item.item_id)])

    def evidence(self, items: list[Item]) -> Evidence:
        """The best kind that there is enough of."""
        by_item = defaultdict(list)
        for key, text in self.texts.items():
            if self.shown[key]:
                by_item[key[0]].append(Arm(text, self.shown[key], self.clicks[key]))
        # Where every viewer clicked, impressions are not being sent.
        tests = [arms for arms in by_item.values() if any(a.shown > a.clicks for a in arms)]
        by_ctr, by_popularity = [], []
        for item in sorted(items, key=lambda item: item.created or 0):
            item_key = key_of(item.item_id)
            shown, engaged = self.impressions[item_key], self.engagements[item_key]
            by_popularity.append((item, Arm(item.title, 1, float(np.log2(1 + engaged)))))
            if shown:
                by_ctr.append((item, Arm(item.title, shown, min(engaged, shown))))
        for kind, groups in (
            ("teasers' clicks", tests),
            ("items' CTR", _peers(by_ctr)),
            ("items' popularity", _peers(by_popularity)),
        ):
            groups = [arms for arms in groups if len(arms) > 1 and any(a.clicks for a in arms)]
            if sum(arm.clicks for arms in groups for arm in arms) >= _LEAST_CLICKS:
                return Evidence(kind, list(groups))
        return Evidence("", [])


def _peers(arms: list[tuple[Item, Arm]]) -> list[list[Arm]]:
    """Items of one category and about one age, which is the nearest thing to one audience."""
    by_category = defaultdict(list)
    for item, arm in arms:
        by_category[item.categories[:1]].append(arm)
    return [
        group[first : first + _PEERS]
        for group in by_category.values()
        for first in range(0, len(group), _PEERS)
    ]


def read_history(store: Store, weights: ActionWeights) -> History:
    """Without the events of erased users."""
    history, dataset = History(), read_dataset(store)
    _read_words(history, store, dataset.position)
    viewers = defaultdict[tuple[int, int, str], bool](bool)
    for record in dataset.records:
        if isinstance(record, Events):
            for user, key, teaser_id, clicked in reactions(record, weights):
                viewers[user, key, teaser_id] |= clicked
    history.shown.update(viewer[1:] for viewer in viewers)
    history.clicks.update(viewer[1:] for viewer, clicked in viewers.items() if clicked)
    events = dataset.events()
    for counts, counted in (
        (history.impressions, events["action"] == IMPRESSION_CODE),
        (history.engagements, weights.of(events["action"], events["value"]) > 0),
    ):
        keys, totals = np.unique(events["item"][counted], return_counts=True)
        counts.update(dict(zip(keys.tolist(), totals.tolist(), strict=True)))
    return history


def _read_words(history: History, store: Store, end: int) -> None:
    entries: dict[str, ItemTeasers] = {}
    titles: list[Item] = []  # that have been tried against teasers
    for _, record in store.records(end):
        if isinstance(record, Items):
            for item in record.items:
                if earlier := history.items.get(item.item_id):
                    item.hidden |= record.keeps_hides and earlier.hidden
                    titles += [earlier] * (item.item_id in entries and bool(earlier.title))
                history.items[item.item_id] = item
        elif isinstance(record, Deletions):
            for item_id in record.item_ids:
                history.items.pop(item_id, None)
                entries.pop(item_id, None)
        elif isinstance(record, Teasers):
            for entry in record.items:
                entries[entry.item_id], key = entry, key_of(entry.item_id)
                history.texts |= {(key, teaser_id_of(text)): text for text in entry.texts}
    for item_id, entry in entries.items():
        if item_id in history.items:
            titles.append(history.items[item_id])
            if entry.source == source_of(titles[-1]):
                history.teasers[item_id] = entry.texts
    history.texts |= {(key_of(i.item_id), title_id_of(source_of(i))): i.title for i in titles}
