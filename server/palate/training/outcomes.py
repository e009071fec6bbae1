"""Training rows from served pages, with the features as they were when served."""

from itertools import islice
from pathlib import Path

import numpy as np

from palate._ext.features import FEATURES
from palate.records import HOUR, key_of
from palate.state.counters import ActionWeights
from palate.state.profiles import IMPRESSION_CODE
from palate.storage.served import read_samples
from palate.training.dataset import Dataset
from palate.training.examples import GROUP_SIZE, Examples

_MOST_PAGES = 50_000
_MOST_EXAMPLES = 20_000
_WINDOW = HOUR // 2  # for an event that does not name its page


def served_examples(data: Path, dataset: Dataset, weights: ActionWeights) -> Examples:
    """Each liked item against those on its page that were seen and not liked.

    An item that was only served says nothing, because the user may never have got to it.
    """
    if not next(read_samples(data), None):
        dataset = Dataset()  # spares sorting every event
    events, feed_ids = dataset.events(), dataset.feed_ids()
    order = np.argsort(events["user"], kind="stable")
    users = events["user"][order]
    groups, owners = [], []
    for page, names, packed in islice(read_samples(data), _MOST_PAGES):
        user = dataset.identities.owner_at(key_of(page.user_id), page.time)
        places = order[np.searchsorted(users, user) : np.searchsorted(users, user, "right")]
        own, named = events[places], feed_ids[places]
        soon = (own["time"] >= page.time) & (own["time"] < page.time + _WINDOW)
        own = own[(named == key_of(page.feed_id)) | (named == 0) & soon]
        if not len(own):
            continue
        own = own[np.argsort(own["time"], kind="stable")]
        reacted = weights.of(own["action"], own["value"]) != 0
        keys = np.frombuffer(page.items, "<i8")
        is_liked = np.isin(keys, own["item"][weights.liked(own, own["item"])])
        is_seen = np.isin(keys, own["item"][reacted | (own["action"] == IMPRESSION_CODE)])
        liked, passed = np.flatnonzero(is_liked), np.flatnonzero(is_seen & ~is_liked).tolist()
        logged = np.frombuffer(packed, "<f4").reshape(len(keys), len(names))
        features = np.column_stack([logged, np.full(len(keys), np.nan, np.float32)])
        features = features[:, [names.index(name) if name in names else -1 for name in FEATURES]]
        for slot in liked.tolist() if passed else ():
            groups.append(features[[slot, *passed[: GROUP_SIZE - 1]]])
            owners.append(user % 2**31)
        if len(groups) >= _MOST_EXAMPLES:
            break
    padded = np.zeros((len(groups), GROUP_SIZE, len(FEATURES)), np.float32)
    offsets = np.full((len(groups), GROUP_SIZE), -np.inf, np.float32)
    for number, group in enumerate(groups):
        padded[number, : len(group)], offsets[number, : len(group)] = group, 0
    return Examples(padded, offsets, np.array(owners, np.int32), len(groups))
