"""The bundles of a data folder: which one is current, and whether it is whole."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, json

from palate.errors import PalateError

FORMAT_VERSION = 1
_FOLDER = "bundles"
_MANIFEST = "manifest.json"
_UNFINISHED = "unfinished"
_KEPT = 2


class Manifest(Struct):
    format_version: int
    log_position: int
    checksums: dict[str, str]


def bundle_folder(data: Path, name: str) -> Path | None:
    return data / _FOLDER / name if name else None


def bundle_names(data: Path) -> list[str]:
    """Newest first. A name is a serial number and a random part, so none is ever used twice."""
    names = [path.name for path in (data / _FOLDER).glob("[0-9]*-*")]
    return sorted(names, reverse=True)


@contextmanager
def new_bundle(data: Path) -> Iterator[Path]:
    """An empty folder to fill and publish. Hold the training lock."""
    folder = data / _FOLDER / _UNFINISHED
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(data: Path, folder: Path, log_position: int) -> str:
    """Seal the folder and make it current with one rename. The previous bundle stays."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    checksums = {str(path.relative_to(folder)): checksum(path) for path in files}
    manifest = Manifest(FORMAT_VERSION, log_position, checksums)
    (folder / _MANIFEST).write_bytes(json.format(json.encode(manifest)))
    for path in (*folder.rglob("*"), folder):
        flush(path)
    earlier = bundle_names(data)
    serial = int(earlier[0].partition("-")[0]) + 1 if earlier else 1
    name = f"{serial:06}-{os.urandom(4).hex()}"
    folder.rename(folder.with_name(name))
    flush(folder.parent)
    for old in earlier[_KEPT - 1 :]:
        shutil.rmtree(folder.with_name(old))
    return name


def verify(folder: Path, log_position: int) -> None:
    """Refuse a bundle that is damaged, of a newer format, or ahead of the log."""
    try:
        manifest = json.decode((folder / _MANIFEST).read_bytes(), type=Manifest)
        if manifest.format_version > FORMAT_VERSION:
            raise PalateError(f"bundle {folder.name} has a newer format; upgrade Palate")
        if manifest.log_position > log_position:
            raise OSError("it was trained on records that the log does not have")
        for name, expected in manifest.checksums.items():
            if checksum(folder / name) != expected:
                raise OSError(f"{name} is damaged")
    except (OSError, msgspec.DecodeError) as error:
        raise PalateError(f"bundle {folder.name}: {error}; run `palate train`") from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
