"""Where the files of served pages are, and how records lie in them."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO, NamedTuple, cast

from palate.records import HOUR, SECOND
from palate.storage.cluster.shared import Shared, shared_of

FOLDER = "served"
PAGES, SAMPLES = ".pages1", ".samples1"
SHARED_PERIOD = 20 * SECOND  # in a cluster, a worker starts a new file so often
_LATE = 5 * SECOND  # a request that was under way as a period ended
_BLOCK = 1 << 20


class ServedFile(NamedTuple):
    """Named by the hour and the time of its first page. It is on this machine, or shared."""

    name: str
    folder: Path
    shared: Shared | None = None

    @property
    def hour(self) -> int:
        return int(self.name.partition("-")[0])

    @property
    def started(self) -> int:
        return int(self.name.split("-")[1])

    @property
    def shared_name(self) -> str:
        return f"{FOLDER}/{self.hour}/{self.name}"

    def open(self) -> AbstractContextManager[BinaryIO]:
        """A file may be handed over at any time."""
        try:
            return (self.folder / self.name).open("rb")
        except FileNotFoundError:
            if not self.shared:
                raise
        return self.shared.open(self.shared_name)

    def records(self) -> Iterator[tuple[int, bytes]]:
        """Whole ones that have not been erased, with their places. Each follows its length."""
        place = 0
        with suppress(FileNotFoundError), self.open() as file:
            while size := int.from_bytes(file.read(4), "little"):
                if len(record := file.read(size)) == size and record[0]:
                    yield place, record
                place += 4 + size

    def record_with(self, text: bytes, offset: int) -> bytes | None:
        """The first that has the text so far into it."""
        with suppress(FileNotFoundError), self.open() as file:
            start = 0
            while len(block := file.read(_BLOCK + len(text))) >= len(text):
                if (found := block.find(text)) >= 0:
                    file.seek(max(start + found - offset - 4, 0))
                    return file.read(int.from_bytes(file.read(4), "little"))
                file.seek(start := start + _BLOCK)
        return None

    @contextmanager
    def editing(self) -> Iterator[BinaryIO]:
        """For changes in place, which are safe while a worker appends."""
        path = self.folder / self.name
        if self.shared and not path.exists():
            with self.shared.editing(self.shared_name) as file:
                yield file
            return
        with path.open("r+b") as file:
            yield cast(BinaryIO, file)
            file.flush()
            os.fsync(file.fileno())

    def remove(self) -> None:
        (self.folder / self.name).unlink(missing_ok=True)
        if self.shared:
            self.shared.remove(self.shared_name)


def served_in(
    data: Path, suffix: str | tuple[str, ...], hour: int | None = None
) -> list[ServedFile]:
    """Oldest first."""
    folder, shared = data / FOLDER, shared_of(data)
    names = {path.name for path in folder.glob(f"{'*' if hour is None else hour}-*")}
    if shared:
        paths = shared.files(FOLDER if hour is None else f"{FOLDER}/{hour}")
        names.update(path.rpartition("/")[2] for path in paths)
    return [ServedFile(name, folder, shared) for name in sorted(names) if name.endswith(suffix)]


def served_at(data: Path, suffix: str, time: int) -> list[ServedFile]:
    """Those that can have a page of that time, the likeliest first."""
    hours = {time // HOUR, (time + _LATE) // HOUR}
    files = [file for hour in sorted(hours) for file in served_in(data, suffix, hour)]
    life = SHARED_PERIOD if files and files[0].shared else HOUR
    return [file for file in reversed(files) if time - life <= file.started <= time + _LATE]


def hand_over(data: Path, now: int | None) -> None:
    """Move finished files to the shared folder: all of them, once no worker is running."""
    folder, shared = data / FOLDER, shared_of(data)
    for path in folder.glob("[0-9]*") if shared else ():
        file = ServedFile(path.name, folder)
        if shared and (now is None or file.started + SHARED_PERIOD + _LATE < now):
            with suppress(FileNotFoundError):  # another thread or a command was quicker
                shared.put(path, file.shared_name)
                path.unlink()


def served_files(data: Path) -> Iterator[tuple[str, BinaryIO]]:
    """Each is open until the next is asked for. A worker's own may end in a torn page."""
    for file in served_in(data, (PAGES, SAMPLES)):
        with suppress(FileNotFoundError), file.open() as content:
            yield file.name, content


def put_served_file(data: Path, name: str, content: BinaryIO) -> None:
    folder = data / FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / name).open("wb") as file:
        copyfileobj(content, file)
    if shared := shared_of(data):
        shared.put(folder / name, ServedFile(name, folder).shared_name)
        (folder / name).unlink()
