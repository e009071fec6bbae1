"""The few words of shared memory through which the keeper and the workers agree."""

import mmap
import os
import select
import shutil
import time
from contextlib import suppress
from pathlib import Path

from palate.errors import UnavailableError

GENERATION = 0  # names the folder of the live columns; 0 until the keeper has made them
APPLIED = 1  # the last log position that those columns reflect
SETTLED = 2  # the log position at which the keeper last had nothing to do, or -1
SETTINGS = 3  # counts the settings files accepted
BUNDLE_FILE = "bundle"


def generation_folder(data: Path, generation: int) -> Path:
    return data / "live" / str(generation)


def remove_generations(data: Path, kept: Path | None) -> None:
    for folder in (data / "live").glob("[0-9]*"):
        if folder != kept:
            shutil.rmtree(folder)


def reset_control(data: Path) -> None:
    """Before any process of a server starts. A new file leaves a dying server its own."""
    folder = data / "live"
    folder.mkdir(mode=0o700, exist_ok=True)
    for name in ("control", "bell"):
        (folder / name).unlink(missing_ok=True)
    (folder / "control").write_bytes(bytes(mmap.PAGESIZE))
    os.mkfifo(folder / "bell", 0o600)


class Control:
    def __init__(self, data: Path) -> None:
        with (data / "live" / "control").open("r+b") as file:
            self.words = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._bell = os.open(data / "live" / "bell", os.O_RDWR | os.O_NONBLOCK)

    def await_applied(self, position: int, seconds: float) -> None:
        with suppress(BlockingIOError):
            os.write(self._bell, b"!")
        deadline, pause = time.monotonic() + seconds, 0.0005
        while self.words[APPLIED] < position:
            if time.monotonic() > deadline:
                raise UnavailableError("the write is stored, but not in effect yet; try again")
            time.sleep(pause)
            pause = min(1.5 * pause, 0.02)

    def rest(self, seconds: float) -> None:
        """Sleep, unless a worker is waiting."""
        if select.select([self._bell], [], [], seconds)[0]:
            os.read(self._bell, 1 << 16)
