"""Makes every user's tastes for a new bundle, so that the keepers find them current."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from palate._ext.tables import Tables
from palate._ext.viewer import Viewer
from palate.bundle import shelf
from palate.bundle.bundle import Bundle, load_bundle
from palate.config import load_settings
from palate.state.columns import Columns
from palate.state.control import Orders
from palate.state.counters import ActionWeights
from palate.state.tastes import TasteMaker, history_of
from palate.storage.experiments import running_experiments
from palate.storage.opening import open_store
from palate.storage.store import Profile, Store
from palate.training.batch.runner import current_batch
from palate.training.saved import saved_columns

_USERS_AT_ONCE = 128  # a live write may have to wait for so many to be stored
_SHARD_USERS = 8192
_SHARD_BYTES = 16 << 20
_UNUSED: dict[str, Any] = dict.fromkeys(
    ["index", "scorer", "attribution", "second_pass", "explainer"]
)
_Stamped = tuple[int, bytes, bytes, bytes]


def make_all_tastes(data: Path, name: str) -> int:
    """For as long as the bundle is the current one. Returns how many users' it made."""
    folder, store, count = shelf.bundle_folder(data, name), open_store(data, durable=False), 0
    assert folder
    bundle = replace(load_bundle(folder), **_UNUSED)
    columns = saved_columns(folder)
    weights = ActionWeights(load_settings(data))
    stamp = TasteMaker(columns, bundle, weights).stamp
    sent: deque[dict[int, Profile]] = deque()

    def shards() -> Iterator[Iterator[Profile]]:
        for shard in _shards(store, (user for user, its in store.stamps() if its != stamp)):
            sent.append(shard)
            yield map(_origins, shard.values())

    for results in current_batch().map(
        "making tastes", _make, (columns, bundle, weights), shards()
    ):
        if shelf.bundle_names(data)[:1] != [name]:
            break
        # A profile has room for one bundle's tastes, and an experiment may give its user another.
        experiments = running_experiments(data)
        orders = Orders(name, {}, experiments, experiments)
        made = (
            (user, Profile(*stamped, *profile.folded))
            for (user, profile), stamped in zip(sent.popleft().items(), results, strict=True)
            if stamped and orders.is_served_by(name, user)
        )
        while some := dict(islice(made, _USERS_AT_ONCE)):
            store.put_tastes(some)
            count += len(some)
    return count


def _shards(store: Store, users: Iterator[int]) -> Iterator[dict[int, Profile]]:
    shard: dict[int, Profile] = {}
    size = 0
    while some := list(islice(users, _USERS_AT_ONCE)):
        shard |= (profiles := store.profiles(some))
        size += sum(len(blob) for profile in profiles.values() for blob in profile[1:])
        if len(shard) >= _SHARD_USERS or size >= _SHARD_BYTES:
            yield shard
            shard, size = {}, 0
    if shard:
        yield shard


def _origins(profile: Profile) -> Profile:
    return profile._replace(tastes=b"", learned=b"", declared=b"", relations=b"", seen=b"")


def _make(
    columns: Columns, bundle: Bundle, weights: ActionWeights, profiles: Iterable[Profile]
) -> list[_Stamped | None]:
    """None for a user who has had an item newer than the bundle, which only a keeper knows."""
    viewer, maker = Viewer(Tables(columns), weights), TasteMaker(columns, bundle, weights)

    def stamped(profile: Profile) -> _Stamped | None:
        if (history_of(profile, viewer.tables)[1] < 0).any():
            return None
        viewer.read(profile.history)
        return maker.remade(viewer, profile).stamped

    return [stamped(profile) for profile in profiles]
