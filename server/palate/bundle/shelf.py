"""The bundles of a data folder: which one is current, and whether it is whole."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, json

from palate.errors import InputError, NotFoundError, PalateError
from palate.records import wall_clock
from palate.storage.durable import replace_file, sync_paths
from palate.storage.experiments import experiments_lock, running_experiments
from palate.storage.locks import folder_lock

FORMAT_VERSION = 1
BUNDLES_FOLDER = "bundles"
QUALITY_FILE = "quality.json"
_MANIFEST = "manifest.json"
_UNFINISHED = "unfinished"
_REMOVED = "removed"
_HELD = "held"  # a file in a bundle, which _ORDER overrides; empty if the user asked for that
_WORSE = b"worse"  # otherwise
_ORDER = "order.txt"  # the servable bundles when one was last made current, that one first
_KEPT = 2


class Manifest(Struct):
    format_version: int
    log_position: int
    checksums: dict[str, str]
    created: int = 0


def bundle_folder(data: Path, name: str) -> Path | None:
    return data / BUNDLES_FOLDER / name if name else None


def all_bundle_names(data: Path) -> list[str]:
    """Newest first. A name is a serial number and a random part, so none is ever used twice."""
    names = [path.name for path in (data / BUNDLES_FOLDER).glob("[0-9]*-*")]
    return sorted(names, reverse=True)


def bundle_names(data: Path) -> list[str]:
    """Those that may be served, the current one first."""
    shelf, names = data / BUNDLES_FOLDER, all_bundle_names(data)
    try:
        chosen = (shelf / _ORDER).read_text(errors="replace").split()
    except FileNotFoundError:
        chosen = []
    # In this order, so that a held bundle that is being pruned never passes for a new one.
    later = [
        name
        for name in names
        if name not in chosen and not (shelf / name / _HELD).exists() and (shelf / name).exists()
    ]
    return later + [name for name in chosen if name in names]


def held_bundle_names(data: Path) -> list[str]:
    """Those that the user held, and then those held for being worse; each newest first."""
    return [name for kind in _held_by_kind(data) for name in kind]


def _held_by_kind(data: Path) -> tuple[list[str], list[str]]:
    names, servable = all_bundle_names(data), bundle_names(data)
    asked: list[str] = []
    worse: list[str] = []
    for name in (name for name in names if name not in servable):
        with suppress(FileNotFoundError):  # it is being removed
            mark = (data / BUNDLES_FOLDER / name / _HELD).read_bytes()
            (worse if mark == _WORSE else asked).append(name)
    return asked, worse


def is_rolled_back(data: Path) -> bool:
    """Whether an older bundle was chosen over one that had been current."""
    names = bundle_names(data)
    return bool(names) and names[0] != max(names)


def shelf_lock(data: Path) -> AbstractContextManager[None]:
    """While it is held, no bundle is removed and their order stays."""
    return folder_lock(data, "shelf", wait=True)


def make_current(data: Path, name: str) -> None:
    """Until the next bundle that is published without being held."""
    with shelf_lock(data):
        if name not in all_bundle_names(data):
            raise NotFoundError(f"bundle {name} is no longer in {data / BUNDLES_FOLDER}")
        order = dict.fromkeys([name, *bundle_names(data)])
        replace_file(
            data / BUNDLES_FOLDER / _ORDER, "".join(f"{entry}\n" for entry in order).encode()
        )


@contextmanager
def new_bundle(data: Path) -> Iterator[Path]:
    """An empty folder to fill and publish. Hold the training lock."""
    folder = data / BUNDLES_FOLDER / _UNFINISHED
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(
    data: Path, folder: Path, log_position: int, hold: bool = False, worse: bool = False
) -> str:
    """Seal the folder and shelve it with one rename. Unless held or worse, it is current."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    checksums = {str(path.relative_to(folder)): checksum(path) for path in files}
    manifest = Manifest(FORMAT_VERSION, log_position, checksums, wall_clock())
    (folder / _MANIFEST).write_bytes(json.format(json.encode(manifest)))
    if hold or worse:
        (folder / _HELD).write_bytes(b"" if hold else _WORSE)
    sync_paths([*folder.rglob("*"), folder])
    earlier = all_bundle_names(data)
    serial = int(earlier[0].partition("-")[0]) + 1 if earlier else 1
    name = f"{serial:06}-{os.urandom(4).hex()}"
    folder.rename(folder.with_name(name))
    sync_paths([folder.parent])
    _prune(data)
    return name


def _prune(data: Path) -> None:
    with experiments_lock(data), shelf_lock(data):
        try:
            compared = [name for entry in running_experiments(data) for name in entry.bundles]
        except InputError:  # any bundle may be in use
            return
        asked, worse = _held_by_kind(data)
        kept = {*bundle_names(data)[:_KEPT], *asked[:1], *worse[:1], *compared}
        removed = data / BUNDLES_FOLDER / _REMOVED
        for name in set(all_bundle_names(data)) - kept:
            shutil.rmtree(removed, ignore_errors=True)
            # Half removed, a held bundle could lose its mark and become current.
            removed.with_name(name).rename(removed)
            shutil.rmtree(removed)


def manifest_of(data: Path, name: str) -> Manifest:
    try:
        return json.decode((data / BUNDLES_FOLDER / name / _MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise PalateError(f"bundle {name}: {error}; run `palate train`") from error


def verify(folder: Path, log_position: int) -> int:
    """Its place in the log. Refuses one that is damaged, of a newer format, or ahead of the log."""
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
    return manifest.log_position


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
