"""How far this replica's intake has got, in a file that other processes read."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct, json

_FILE = Path("live", "intake.json")


class Progress(Struct):
    lag_records: int = 0  # not yet in effect, in this replica's partitions
    lag_seconds: float = 0  # the age of the oldest of those that it has seen
    taken: int = 0  # since the process began, as is the next
    dead_letters: int = 0
    time: int = 0


def read_progress(data: Path) -> Progress | None:
    with suppress(FileNotFoundError):
        return json.decode((data / _FILE).read_bytes(), type=Progress)
    return None


def write_progress(data: Path, progress: Progress) -> None:
    unfinished = (data / _FILE).with_suffix(".tmp")
    with suppress(OSError):  # a full disk need not stop the intake
        unfinished.write_bytes(json.encode(progress))
        unfinished.replace(data / _FILE)
