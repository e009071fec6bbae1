"""Users' vectors and inferred traits, as Parquet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.bundle import shelf
from palate.bundle.inference import Guess, open_guesses
from palate.errors import InputError
from palate.feed.ranking import Ranking
from palate.progress import Say, progress_bar
from palate.records import Events, Floats, Users, key_of
from palate.state.profiles import decode_declared
from palate.state.tastes import user_vector
from palate.storage.opening import existing_store
from palate.storage.store import Profile, Store
from palate.training.exports.tables import check_target, write_parquet
from palate.training.saved import current_folder, current_ranking

_USERS_AT_ONCE = 256


def export_users(data: Path, target: Path, say: Say = print) -> None:
    check_target(target)
    store = existing_store(data)
    ranking = _ranking_of_users(data, store)
    ids, nameless = _user_ids(store), 0
    found: list[tuple[str, Floats | None, dict[str, Guess]]] = []
    for key, profile in _profiles(store):
        has_traits = ranking.bundle.inference and profile.queries  # else nothing need be remade
        inferred = ranking.current(profile).inferred if has_traits else b""
        declared = decode_declared(profile.declared) if profile.declared else None
        vector = user_vector(profile, ranking.bundle, ranking.tables)
        guesses = open_guesses(declared, inferred)
        if vector is not None or guesses:
            if key in ids:
                found.append((ids[key], vector, {guess.trait: guess for guess in guesses}))
            else:
                nameless += 1
    columns = {"user_id": np.array([user_id for user_id, _, _ in found], object)}
    selected = ["user_id::VARCHAR AS user_id"]
    if axes := _axes([vector for _, vector, _ in found]):
        columns |= axes
        selected.append(f"if(axis0 IS NULL, NULL, [{', '.join(axes)}]) AS vector")
    inference = ranking.bundle.inference
    for number, trait in enumerate(inference.traits if inference else ()):
        own = [guesses.get(trait.name) for _, _, guesses in found]
        columns[f"value{number}"] = np.array([guess and guess.value for guess in own], object)
        columns[f"share{number}"] = np.array([g.probability if g else np.nan for g in own], "f4")
        name = "inferred_" + trait.name.replace('"', '""')
        selected += [
            f'value{number}::VARCHAR AS "{name}"',
            f'share{number} AS "{name}_probability"',
        ]
    write_parquet(target, columns, ", ".join(selected), {"bundle": ranking.bundle.name})
    say(f"Wrote {len(found):,} users to {target}, by bundle {ranking.bundle.name}.")
    if nameless:
        say(f"Left out {nameless:,} accounts that only merges name: the log has no id for them.")


def _ranking_of_users(data: Path, store: Store) -> Ranking:
    if shelf.bundle_names(data):
        shelf.verify(current_folder(data), store.last_position())
        ranking = current_ranking(data)
        if ranking.bundle.sequence or ranking.bundle.inference:
            return ranking
    raise InputError(
        f"{data} has no bundle with a user model or inferred traits; set `sequence = true` or "
        "`infer` under [models] in palate.toml, and run `palate train`"
    )


def _user_ids(store: Store) -> dict[int, str]:
    names: set[str] = set()
    for _, record in store.records(store.last_position()):
        if isinstance(record, Events):
            names.update(record.user_ids)
        elif isinstance(record, Users):
            names.update(user.user_id for user in record.users)
    return {key_of(name): name for name in names}


def _profiles(store: Store) -> Iterator[tuple[int, Profile]]:
    """Merges and erasures are already in them. Short reads keep a server's WAL small."""
    users = sorted({user for user, _ in store.stamps()})
    with progress_bar("reading users", len(users), " users") as bar:
        for first in range(0, len(users), _USERS_AT_ONCE):
            yield from (found := store.profiles(users[first : first + _USERS_AT_ONCE])).items()
            bar.update(len(found))


def _axes(vectors: Sequence[Floats | None]) -> dict[str, NDArray[Any]]:
    absent = np.full(max((len(v) for v in vectors if v is not None), default=0), np.nan, "f4")
    stacked = np.array([absent if vector is None else vector for vector in vectors], "f4")
    return {f"axis{place}": stacked[:, place].copy() for place in range(len(absent))}
