"""A journal of deleted users, kept apart from the log so that it outlives the log's loss.

It has the merges too: deleting an account also deletes the visitors that had become it.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, json

from palate.config.upkeep import UpkeepSettings
from palate.errors import UnavailableError
from palate.records import Erasure, Merge
from palate.storage.durable import sync_paths

ERASURES_FILE = "erasures.jsonl"


class Entry(NamedTuple):
    time: int
    user: int
    into: int  # 0 for an erasure; the user again where a restore undid the entry of that time

    @staticmethod
    def of(record: Merge | Erasure) -> "Entry":
        return Entry(record.time, record.user, record.into if isinstance(record, Merge) else 0)


_decode = json.Decoder(Entry).decode


def journals_of(data: Path, settings: UpkeepSettings) -> list[Path]:
    names = filter(None, (ERASURES_FILE, settings.erasures_copy))
    return [data / Path(name).expanduser() for name in names]


def read_journal(path: Path) -> set[Entry]:
    entries = set()
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(DecodeError):  # a torn line was never acknowledged
                entries.add(_decode(line))
    return entries


def append_journal(path: Path, entries: Iterable[Entry], durable: bool = True) -> None:
    # Each starts its own line, so that a torn one spoils no other.
    lines = b"".join(b"\n" + json.encode(entry) for entry in sorted(entries))
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
            file.write(lines)
        if durable:
            sync_paths([path, path.parent])
    except OSError as error:
        raise UnavailableError(
            f"{path} could not be written ({error.strerror}); check the disk and try again"
        ) from error


def complete_journal(path: Path, entries: set[Entry]) -> None:
    if missing := entries - read_journal(path):
        append_journal(path, missing)
