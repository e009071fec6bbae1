"""The ranker's training rows, and users' vectors and inferred traits, as Parquet."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from palate._ext.features import FEATURES
from palate.bundle import shelf
from palate.bundle.bundle import SNAPSHOT_FOLDER, load_bundle
from palate.bundle.inference import Guess, open_guesses
from palate.config import load_settings
from palate.errors import InputError
from palate.feed.ranking import Ranking
from palate.progress import Say, progress_bar
from palate.records import Events, Floats, Users, key_of
from palate.state.columns import copied_columns, open_columns
from palate.state.counters import ActionWeights
from palate.state.profiles import decode_declared
from palate.state.tastes import user_vector
from palate.storage.opening import existing_store
from palate.storage.store import Profile, Store
from palate.training.examples import is_checked

_USERS_AT_ONCE = 256
_OFFSET = (
    "Add it to the score while training (base_margin, init_score), and never use it as a feature. "
    "It is the log of how many candidates the row stands for, and of any head start that it had."
)


def export_rows(data: Path, path: Path, say: Say = print) -> None:
    from palate.training.train import training_rows  # brings torch, which users' rows do not need

    _check_target(path)
    examples, item_ids = training_rows(data, say)
    if not len(examples.users):
        raise InputError("the log has too few likes to make training rows; import more events")
    real = np.isfinite(examples.offsets)
    requests, places = np.nonzero(real)
    columns = {
        "request": requests.astype(np.int32),
        "label": (places == 0).astype(np.int32),
        "offset": examples.offsets[real],
        "validation": is_checked(examples.users)[requests],
        "item_id": np.array([*item_ids, None], object)[examples.rows[real]],
    }
    columns |= {name: examples.features[..., place][real] for place, name in enumerate(FEATURES)}
    _write(path, columns, "* REPLACE (item_id::VARCHAR AS item_id)", {"offset": _OFFSET})
    say(
        f"Wrote {len(requests):,} rows of {len(examples.users):,} requests to {path}. "
        f"The {len(FEATURES)} features follow item_id; `offset` is a base margin, not a feature."
    )


def export_users(data: Path, path: Path, say: Say = print) -> None:
    _check_target(path)
    store = existing_store(data)
    ranking = _current_ranking(data, store)
    ids, nameless = _user_ids(store), 0
    found: list[tuple[str, Floats | None, dict[str, Guess]]] = []
    for key, stored in _profiles(store):
        profile = ranking.current(stored)
        declared = decode_declared(profile.declared) if profile.declared else None
        vector = user_vector(profile, ranking.bundle, ranking.tables)
        guesses = open_guesses(declared, profile.inferred)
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
    _write(path, columns, ", ".join(selected), {"bundle": ranking.bundle.name})
    say(f"Wrote {len(found):,} users to {path}, by bundle {ranking.bundle.name}.")
    if nameless:
        say(f"Left out {nameless:,} accounts that only merges name: the log has no id for them.")


def _current_ranking(data: Path, store: Store) -> Ranking:
    """Over the bundle's own snapshot, so that no server is needed."""
    folder = shelf.bundle_folder(data, next(iter(shelf.bundle_names(data)), ""))
    if folder:
        shelf.verify(folder, store.last_position())
    bundle = load_bundle(folder)
    if not folder or not (bundle.sequence or bundle.inference):
        raise InputError(
            f"{data} has no bundle with a user model or inferred traits; set `sequence = true` or "
            "`infer` under [models] in palate.toml, and run `palate train`"
        )
    weights = ActionWeights(load_settings(data))
    return Ranking(copied_columns(open_columns(folder / SNAPSHOT_FOLDER), None), bundle, weights)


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


def _check_target(path: Path) -> None:
    """Before the work, which can take minutes."""
    if path.suffix.lower() != ".parquet" or path.is_dir():
        raise InputError(f"cannot write {path}: name a file that ends in .parquet")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")


def _write(
    path: Path, columns: Mapping[str, NDArray[Any]], selected: str, notes: Mapping[str, str]
) -> None:
    """NaN becomes null. The notes go into the file's metadata."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        database.register("source", columns)
        try:
            database.execute(
                f"COPY (SELECT {selected} FROM source) TO $path "
                "(FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE, KV_METADATA $notes)",
                {"path": str(path.absolute()), "notes": notes},
            )
        except duckdb.IOException as error:
            raise InputError(f"cannot write {path}: {error}") from None
