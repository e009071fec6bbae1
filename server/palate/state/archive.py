"""A backup on the disk: the log, a tree of files, and a manifest that vouches for both."""

import shutil
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import DecodeError, Struct, json

from palate.bundle.shelf import checksum
from palate.errors import InputError, NotFoundError
from palate.records import Record, decode_record, encode_record
from palate.storage.durable import sync_paths

FORMAT_VERSION = 1
FILES_FOLDER = "files"
_LOG_FILE = "log"
_MANIFEST = "manifest.json"
_SEAL = "manifest.sha256"
_HEAD = struct.Struct("<qI")  # a record's position and its length


class _Header(Struct):
    format_version: int


class Manifest(_Header):
    created: int
    log_end: int
    checksums: dict[str, str]


def backups_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(path for path in folder.glob("[0-9]*T*Z") if (path / FILES_FOLDER).is_dir())


def chosen_backup(source: Path) -> Path:
    """The source itself, or the latest backup in it."""
    if (source / _MANIFEST).exists() or (source / FILES_FOLDER).is_dir():
        return source
    if not (found := backups_in(source)):
        raise NotFoundError(f"{source} is no backup, and has none; name one of `palate backup`")
    return found[-1]


def write_log(backup: Path, records: Iterable[tuple[int, Record]]) -> None:
    with (backup / _LOG_FILE).open("wb") as file:
        for position, record in records:
            packed = encode_record(record)
            file.writelines((_HEAD.pack(position, len(packed)), packed))


def read_log(backup: Path) -> Iterator[tuple[int, Record]]:
    with (backup / _LOG_FILE).open("rb") as file:
        while head := file.read(_HEAD.size):
            position, size = _HEAD.unpack(head)
            yield position, decode_record(file.read(size))


def seal(backup: Path, created: int, log_end: int) -> None:
    files = sorted(path for path in backup.rglob("*") if path.is_file())
    checksums = {path.relative_to(backup).as_posix(): checksum(path) for path in files}
    manifest = Manifest(FORMAT_VERSION, created, log_end, checksums)
    (backup / _MANIFEST).write_bytes(json.format(json.encode(manifest)))
    (backup / _SEAL).write_text(f"{checksum(backup / _MANIFEST)}  {_MANIFEST}\n")
    sync_paths([*backup.rglob("*"), backup])


def verified(backup: Path) -> Manifest:
    """Reads every file."""
    try:
        content = (backup / _MANIFEST).read_bytes()
        if checksum(backup / _MANIFEST).encode() != (backup / _SEAL).read_bytes()[:64]:
            raise ValueError(f"{_MANIFEST} has changed")
        if json.decode(content, type=_Header).format_version > FORMAT_VERSION:
            raise InputError(f"the backup {backup} has a newer format; upgrade Palate")
        manifest = json.decode(content, type=Manifest)
        for name, expected in manifest.checksums.items():
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{name!r} is outside it")
            if checksum(backup / name) != expected:
                raise ValueError(f"{name!r} has changed")
    except (OSError, ValueError, DecodeError) as error:
        raise InputError(f"the backup {backup} is damaged: {error}; choose another") from None
    return manifest


def unpack_files(backup: Path, manifest: Manifest, target: Path) -> None:
    """Only those that the manifest names."""
    for name in map(Path, manifest.checksums):
        if name.is_relative_to(FILES_FOLDER):
            copy_file(backup / name, target / name.relative_to(FILES_FOLDER))


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copy(source, target)
