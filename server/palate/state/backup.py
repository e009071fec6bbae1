"""Copies all that cannot be rebuilt into a new backup, while the server runs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from palate.bundle import shelf
from palate.config import load_settings
from palate.errors import InputError
from palate.records import SECOND, wall_clock
from palate.state import archive
from palate.state.compaction import SKIPPED_FILE
from palate.state.erasing import Eraser
from palate.state.settings_files import remove_cluster
from palate.state.snapshots import HeldMedia, copy_media, still_log
from palate.storage import served_files
from palate.storage.durable import sync_paths
from palate.storage.erasures import ERASURES_FILE, append_journal, journals_of, read_journal
from palate.storage.locks import folder_lock
from palate.storage.opening import existing_store
from palate.storage.served import erase_served
from palate.storage.sharing import MEDIA_FOLDER

REPLACED_PREFIX = "replaced-"
DATABASE_FILES = ("*.db", "*.db-wal", "*.db-shm", "*.db-journal")
# Whatever else is in the data folder is copied, so that nothing new is forgotten.
_APART = (shelf.BUNDLES_FOLDER, MEDIA_FOLDER, served_files.FOLDER, ERASURES_FILE, *DATABASE_FILES)
_REBUILT = ("live", "evaluate-*", f"{REPLACED_PREFIX}*", "lost+found", "shared.json", SKIPPED_FILE)
_PASSING = ("*.lock", "*.tmp", "unfinished", ".unfinished")  # at any depth


class BackedUp(NamedTuple):
    folder: Path
    missing_media: int


def back_up(data: Path, backups: Path, keep: int = 0) -> BackedUp:
    """With `keep`, only so many of the latest backups stay."""
    if backups.resolve().is_relative_to(data.resolve()):
        raise InputError(
            f"{backups} is in the data folder, and would be lost with it; name another"
        )
    existing_store(data)
    with folder_lock(backups, "backup", wait=True):
        unfinished, created = backups / "unfinished", wall_clock()
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(mode=0o700)
        try:
            missing = _fill(data, unfinished, created)
            folder = unfinished.rename(backups / time_name(created))
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
        sync_paths([backups])
        for old in archive.backups_in(backups)[:-keep] if keep else ():
            if old != folder:  # the clock may have been set back
                shutil.rmtree(old.rename(unfinished))
    return BackedUp(folder, missing)


def time_name(time: int) -> str:
    return datetime.fromtimestamp(time / SECOND, UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)


def _fill(data: Path, backup: Path, created: int) -> int:
    store, files = existing_store(data), backup / archive.FILES_FOLDER
    files.mkdir()
    with shelf.shelf_lock(data):  # before the log's end is taken, so that none is ahead of it
        for name in shelf.all_bundle_names(data):
            shutil.copytree(data / shelf.BUNDLES_FOLDER / name, files / shelf.BUNDLES_FOLDER / name)
        for path in (data / shelf.BUNDLES_FOLDER).glob("*"):
            if path.is_file() and not matches(path, _PASSING):
                archive.copy_file(path, files / path.relative_to(data))
    for name, content in served_files.served_files(data):
        served_files.put_served_file(files, name, content)
    with still_log(data, store) as end:
        eraser, media = Eraser(), HeldMedia()
        for position, record in store.records(end):
            eraser.note(position, record)
            media.note(record)
        archive.write_log(backup, eraser.all_scrubbed(store.records(end)))
        missing = copy_media(data, media, files)
    if eraser.has_erasures:
        erase_served(files, eraser.is_erased)  # while no settings there name a cluster
    journals = map(read_journal, journals_of(data, load_settings(data).upkeep))
    append_journal(files / ERASURES_FILE, eraser.entries.union(*journals))
    for path in _other_files(data):
        with suppress(FileNotFoundError):
            archive.copy_file(path, files / path.relative_to(data))
    remove_cluster(files)  # it may hold passwords, and a restore takes the target's
    archive.seal(backup, created, end)
    return missing


def _other_files(data: Path) -> Iterator[Path]:
    for top in data.iterdir():
        if matches(top, (*_APART, *_REBUILT, *_PASSING)):
            continue
        if top.is_file():
            yield top
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if not matches(Path(name), _PASSING)]
            paths = (Path(folder, name) for name in names)
            yield from (path for path in paths if path.is_file() and not matches(path, _PASSING))
