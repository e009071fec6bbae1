"""Builds a data folder, or fills a cluster, from a backup. Deleted users stay deleted."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import apsw
from msgspec import DecodeError

from palate.bundle.shelf import BUNDLES_FOLDER
from palate.config import SETTINGS_FILE, STORE_FILE, TOKEN_KEY, cluster_of, load_settings
from palate.errors import InputError, NotFoundError, PalateError
from palate.records import Erasure, Record, wall_clock
from palate.state import archive
from palate.state.backup import DATABASE_FILES, REPLACED_PREFIX, matches, time_name
from palate.state.compaction import SKIPPED_FILE
from palate.state.erasing import Eraser, erasures_missed
from palate.state.folding import fold
from palate.state.safeguards import follow_later_backup, yield_to_target
from palate.state.settings_files import settings_in, write_settings
from palate.storage import served_files
from palate.storage.durable import sync_paths
from palate.storage.embeddings import EMBEDDINGS_FILE
from palate.storage.erasures import (
    ERASURES_FILE,
    Entry,
    complete_journal,
    journals_of,
    read_journal,
)
from palate.storage.experiments import EXPERIMENTS_FILE
from palate.storage.locks import folder_lock
from palate.storage.opening import open_store
from palate.storage.served import erase_served
from palate.storage.sharing import MEDIA_FOLDER, share_media
from palate.storage.sqlite import RESTORING_FILE
from palate.storage.store import LOCAL_FILE

_COMMANDS = ("serve", "keeper", "restore", "import", "train", "compact", "backup", "encoder")
# These belong to the log that is replaced, whether or not the backup has their like.
_OLD_STATE = (
    *(BUNDLES_FOLDER, MEDIA_FOLDER, served_files.FOLDER, EXPERIMENTS_FILE),
    *("experiments", "live", SKIPPED_FILE),
)


class Restored(NamedTuple):
    backup: Path
    created: int
    later_erasures: int  # of users that the backup still has
    absent_journal: Path | None  # the second one, if the settings name it and it is not there
    replaced: Path | None  # where the folder's earlier contents are


def restore(
    data: Path,
    source: Path,
    replace: bool = False,
    journals: Sequence[Path] = (),
    revive: bool = False,
) -> Restored:
    """`revive` undoes erasures after the backup."""
    backup, clustered = archive.chosen_backup(source), bool(cluster_of(data).kafka)
    for journal in journals:
        if not journal.is_file():
            raise NotFoundError(f"{journal} is no file; name a copy of {ERASURES_FILE}")
    manifest = archive.verified(backup)
    with ExitStack() as held:
        for command in _COMMANDS:
            held.enter_context(folder_lock(data, command))
        _check_target(data, clustered, replace)
        staging = data / "restore.tmp"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(mode=0o700)
        held.callback(shutil.rmtree, staging, ignore_errors=True)
        _unpack(backup, manifest, staging, data)
        copies = journals_of(data, load_settings(staging).upkeep)[1:]
        absent = next((path for path in copies if not path.exists()), None)

        eraser = Eraser(archive.read_log(backup))
        known = _known_erasures(data, backup, staging, journals, clustered) | eraser.entries
        missed = erasures_missed(known, eraser.entries)
        if revive:
            known |= {Entry(erasure.time, erasure.user, erasure.user) for erasure in missed}
        added: list[tuple[int, Erasure]] = (
            [] if revive else list(enumerate(missed, manifest.log_end + 1))
        )
        for position, erasure in added:
            eraser.note(position, erasure)
        if added:
            erase_served(staging, eraser.is_erased)
        records = eraser.all_scrubbed(chain(archive.read_log(backup), added))
        end = manifest.log_end + len(added)

        if not clustered:
            (store := open_store(staging)).load(records, end, fold)
            store.local.close()
        _give_own_cluster(data, staging)
        (staging / ERASURES_FILE).unlink(missing_ok=True)
        complete_journal(data / ERASURES_FILE, known)
        replaced = _swap_in(data, staging, clustered)
        if clustered:
            _fill_cluster(data, records, end)
    return Restored(backup, manifest.created, len(missed), absent, replaced)


def _check_target(data: Path, clustered: bool, replace: bool) -> None:
    if clustered:
        if open_store(data).last_position():
            raise InputError(
                "the cluster holds data already; restore under a new cluster.name, and then "
                "give the replicas that name"
            )
    elif (data / LOCAL_FILE).exists():
        raise InputError(f"{data} belongs to a cluster; name a new folder")
    elif (data / STORE_FILE).exists() and not replace and not (data / RESTORING_FILE).exists():
        raise InputError(
            f"{data} holds data already; pass --replace, which moves it aside, or name a new folder"
        )


def _unpack(backup: Path, manifest: archive.Manifest, staging: Path, data: Path) -> None:
    """A backup has no [cluster] table, so nothing done to `staging` reaches a cluster."""
    archive.unpack_files(backup, manifest, staging)
    for latest in archive.backups_in(backup.resolve().parent)[-1:]:
        if latest != backup.resolve():
            follow_later_backup(staging, latest / archive.FILES_FOLDER)
    yield_to_target(staging, data)


def _give_own_cluster(data: Path, staging: Path) -> None:
    if own := settings_in(data).unwrap().get("cluster"):
        settings = settings_in(staging)
        settings["cluster"] = own
        write_settings(staging, settings)


def _known_erasures(
    data: Path, backup: Path, staging: Path, journals: Sequence[Path], clustered: bool
) -> set[Entry]:
    paths = [staging / ERASURES_FILE, *journals]
    for folder in (data, staging):
        paths += journals_of(data, load_settings(folder).upkeep)
    neighbours = archive.backups_in(backup.resolve().parent)
    paths += [other / archive.FILES_FOLDER / ERASURES_FILE for other in neighbours]
    old = Eraser()
    if not clustered and (data / STORE_FILE).exists():
        # As much as can be read: the journal has whatever was acknowledged.
        with suppress(PalateError, apsw.Error, DecodeError), ExitStack() as opened:
            opened.callback((store := open_store(data)).local.close)
            for position, record in store.records(store.last_position()):
                old.note(position, record)
    return old.entries.union(*map(read_journal, paths))


def _swap_in(data: Path, staging: Path, clustered: bool) -> Path | None:
    """Nothing is deleted. If this is cut short, the mark keeps the folder from being used."""
    new = [path for path in staging.iterdir() if path.suffix != ".lock"]
    outgoing = {*_OLD_STATE, *(path.name for path in new)} - {SETTINGS_FILE, TOKEN_KEY}
    old = [
        path
        for path in data.iterdir()
        if path.name in outgoing
        or (not clustered and matches(path, DATABASE_FILES) and EMBEDDINGS_FILE not in path.name)
    ]
    sync_paths([*staging.rglob("*"), staging])
    if not clustered:  # a cluster is still empty
        (data / RESTORING_FILE).touch()
        sync_paths([data])
    aside = data / f"{REPLACED_PREFIX}{time_name(wall_clock())}"
    if keeps := bool(old or settings_in(data).keys() - {"cluster"}):
        aside.mkdir(mode=0o700)
        for path in old:
            path.rename(aside / path.name)
        if (data / SETTINGS_FILE).exists():  # copied, so that [cluster] is there at every moment
            shutil.copy(data / SETTINGS_FILE, aside)
    for path in new:
        path.replace(data / path.name)
    sync_paths([*([aside] if keeps else []), data])
    (data / RESTORING_FILE).unlink(missing_ok=True)
    sync_paths([data])
    return aside if keeps else None


def _fill_cluster(data: Path, records: Iterator[tuple[int, Record]], end: int) -> None:
    """The log goes last, so that a failure before it leaves the cluster free for another try."""
    share_media(data, [path.name for path in (data / MEDIA_FOLDER).glob("*/*")])
    served_files.hand_over(data, None)
    open_store(data).load(records, end, fold)
