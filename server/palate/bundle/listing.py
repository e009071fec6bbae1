"""What is known about each bundle on the shelf, and the way back to an earlier one."""

from pathlib import Path
from typing import Literal

from msgspec import DecodeError, Struct, json

from palate.bundle import shelf
from palate.bundle.bundle import load_bundle
from palate.errors import InputError, NotFoundError, PalateError


class Described(Struct):
    name: str
    role: Literal["current", "previous", "held"]
    created: int = 0
    log_position: int = 0
    quality: dict[str, dict[str, float]] = {}  # each score's mean and error
    problem: str = ""


def described_bundles(data: Path, log_end: int | None = None) -> list[Described]:
    """Newest first. With the log's end, each is also checked as a server would check it."""
    servable, found = shelf.bundle_names(data), []
    for name in shelf.all_bundle_names(data):
        entry = Described(name, "held")
        if name in servable:
            entry.role = "previous" if servable.index(name) else "current"
        try:
            manifest = shelf.manifest_of(data, name)
            entry.created, entry.log_position = manifest.created, manifest.log_position
            if log_end is not None:
                _check(data, name, log_end)
            report = (data / shelf.BUNDLES_FOLDER / name / shelf.QUALITY_FILE).read_bytes()
            entry.quality = json.decode(report, type=dict[str, dict[str, float]])
        except (PalateError, OSError, DecodeError) as error:
            entry.problem = str(error)
        found.append(entry)
    return found


def roll_back(data: Path, name: str, log_end: int) -> str:
    """Make a bundle current, by default the newest one that was so before. Returns its name."""
    names, servable = shelf.all_bundle_names(data), shelf.bundle_names(data)
    if not name:
        if not (older := [known for known in servable if known < servable[0]]):
            raise NotFoundError(f"{data} has no earlier bundle; see `palate bundle list`")
        name = older[0]
    if name not in names:
        raise NotFoundError(f"{data} has no bundle {name!r}; see `palate bundle list`")
    if [name] == servable[:1]:
        raise InputError(f"bundle {name} is current already")
    _check(data, name, log_end)
    shelf.make_current(data, name)
    return name


def _check(data: Path, name: str, log_end: int) -> None:
    shelf.verify(folder := data / shelf.BUNDLES_FOLDER / name, log_end)
    load_bundle(folder)
