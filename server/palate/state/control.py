"""The few words of shared memory, and the orders, through which keeper and workers agree."""

import mmap
import os
import select
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, json

from palate.errors import UnavailableError
from palate.state.bandits.decks import reset_decks
from palate.state.recent import prepare_scrolls
from palate.state.settings_watch import accept_settings
from palate.storage.experiments import Experiment

REVISION = 0  # counts the keeper's orders and the settings that it accepted; 0 until it is ready
APPLIED = 1  # the last log position that the live columns reflect
SETTLED = 2  # the log position at which the keeper last had nothing to do, or -1
BURST = 3  # the second in which the burst began; 0 while traffic is calm
LOCKED = 4  # 1 once the server has had a keys file


class Orders(Struct, frozen=True):
    """What workers serve."""

    current: str  # a bundle's name
    generations: dict[str, int]  # for each live bundle, the name of the folder of its columns
    running: list[Experiment]
    served: list[Experiment]  # those whose bundles and feeds are all there

    def first_lane(self, experiment: Experiment) -> int:
        return 1 + sum(len(one.arms) for one in self.running[: self.running.index(experiment)])

    def is_served_by(self, bundle: str, user: int) -> bool:
        for one in self.served:
            if one.bundles:
                return bundle == (one.arms[one.arm_of(user)].bundle or self.current)
        return bundle == self.current


def generation_folder(data: Path, generation: int) -> Path:
    return data / "live" / str(generation)


def remove_generations(data: Path, kept: Collection[Path]) -> None:
    for folder in (data / "live").glob("[0-9]*"):
        if folder not in kept:
            shutil.rmtree(folder)


def prepare_live(data: Path, workers: int) -> None:
    """Before any process of a server starts. A new file leaves a dying server its own."""
    folder = data / "live"
    folder.mkdir(mode=0o700, exist_ok=True)
    for name in ("control", "bell"):
        (folder / name).unlink(missing_ok=True)
    (folder / "control").write_bytes(bytes(mmap.PAGESIZE))
    os.mkfifo(folder / "bell", 0o600)
    reset_decks(data)
    prepare_scrolls(data, workers * accept_settings(data).recent_megabytes)


class Control:
    def __init__(self, data: Path) -> None:
        self._orders_file = data / "live" / "orders.json"
        with (data / "live" / "control").open("r+b") as file:
            self.words = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._bell = os.open(data / "live" / "bell", os.O_RDWR | os.O_NONBLOCK)

    def close(self) -> None:
        os.close(self._bell)

    def give(self, orders: Orders) -> None:
        unfinished = self._orders_file.with_suffix(".tmp")
        unfinished.write_bytes(json.encode(orders))
        unfinished.replace(self._orders_file)
        self.words[SETTLED] = -1
        self.words[REVISION] += 1

    def orders(self) -> Orders:
        return json.decode(self._orders_file.read_bytes(), type=Orders)

    def ring(self) -> None:
        """End the keeper's rest."""
        with suppress(BlockingIOError):
            os.write(self._bell, b"!")

    def await_applied(self, position: int, seconds: float) -> None:
        self.ring()
        deadline, pause = time.monotonic() + seconds, 0.0005
        while self.words[APPLIED] < position:
            if time.monotonic() > deadline:
                raise UnavailableError("the write is stored, but not in effect yet; try again")
            time.sleep(pause)
            pause = min(1.5 * pause, 0.02)

    def rest(self, seconds: float) -> None:
        """Sleep until the bell rings, or the time is up."""
        if select.select([self._bell], [], [], seconds)[0]:
            os.read(self._bell, 1 << 16)
