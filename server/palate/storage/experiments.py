"""The experiments of a data folder, and the arm that each gives a user."""

from contextlib import AbstractContextManager
from math import isclose
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, json
from numpy.typing import NDArray

from palate.errors import InputError
from palate.records import DAY, Keys
from palate.storage.durable import replace_file
from palate.storage.locks import folder_lock

EXPERIMENTS_FILE = "experiments.json"
FORMAT_VERSION = 1
LOOK_BACK = 14 * DAY  # a report reads the events of so long before the start
MAX_ARMS = 8  # over all running experiments
# The multipliers of SplitMix64's finaliser, which spreads a salt over every bit of a key.
_FIRST_MIX, _SECOND_MIX = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_WORD = (1 << 64) - 1
_UNIT = 2.0**-53


class Arm(Struct, frozen=True):
    name: str
    feed: str  # whose settings serve this arm
    bundle: str  # "" for whichever is current
    share: float
    settings_digest: int = 0  # of the feed's settings at the start


class Experiment(Struct, frozen=True):
    name: str
    feed: str  # requests for this feed are split
    arms: tuple[Arm, ...]  # the control first
    started: int
    stopped: int = 0
    salt: int = 0
    metric: str = "positive"  # the one that decides
    planned_users: int = 5000  # the intervals are tuned to be tight at this many
    window: int = 7 * DAY  # how long a user is measured for, from their first page
    promoted: str = ""  # an arm's name

    def __post_init__(self) -> None:
        shares = [arm.share for arm in self.arms]
        if len(shares) < 2 or min(shares) <= 0 or not isclose(sum(shares), 1):
            raise ValueError("an experiment needs two or more arms, with shares that add up to 1")

    @property
    def bundles(self) -> set[str]:
        return {arm.bundle for arm in self.arms if arm.bundle}

    def keeps_pages(self, now: int) -> bool:
        """From retention, until its final reports have had time to be made."""
        return not self.stopped or now < self.stopped + DAY

    def arm_of(self, user: int) -> int:
        """The place in `arms` for key_of(user_id)."""
        mixed = (user ^ self.salt) & _WORD
        mixed = (mixed ^ mixed >> 30) * _FIRST_MIX & _WORD
        mixed = (mixed ^ mixed >> 27) * _SECOND_MIX & _WORD
        draw, bound, place = (mixed >> 11) * _UNIT, 0.0, 0
        for arm in self.arms:
            bound += arm.share
            if draw < bound:
                return place
            place += 1
        return place - 1

    def arms_of(self, users: Keys) -> NDArray[np.intp]:
        mixed = users.astype(np.uint64) ^ np.uint64(self.salt & _WORD)
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(_FIRST_MIX)
        mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(_SECOND_MIX)
        bounds = np.cumsum([arm.share for arm in self.arms[:-1]])
        return np.searchsorted(bounds, (mixed >> np.uint64(11)) * _UNIT, "right")


class _Header(Struct):
    format_version: int


class _File(_Header):
    experiments: list[Experiment]


def all_experiments(data: Path) -> list[Experiment]:
    """In the order of their starts."""
    path = data / EXPERIMENTS_FILE
    try:
        content = path.read_bytes()
        if json.decode(content, type=_Header).format_version > FORMAT_VERSION:
            raise InputError(f"{path} has a newer format; upgrade Palate")
        experiments = json.decode(content, type=_File).experiments
        _refuse_conflicts(experiments)
    except FileNotFoundError:
        return []
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is damaged: {error}; restore it or remove it") from None
    return experiments


def running_experiments(data: Path) -> list[Experiment]:
    return [experiment for experiment in all_experiments(data) if not experiment.stopped]


def experiments_lock(data: Path) -> AbstractContextManager[None]:
    return folder_lock(data, "experiment", wait=True)


def save_experiments(data: Path, experiments: list[Experiment]) -> None:
    """Hold experiments_lock from the read to this write."""
    try:
        _refuse_conflicts(experiments)
    except ValueError as error:
        raise InputError(str(error)) from None
    content = json.format(json.encode(_File(FORMAT_VERSION, experiments)))
    replace_file(data / EXPERIMENTS_FILE, content + b"\n")


def _refuse_conflicts(experiments: list[Experiment]) -> None:
    running = [experiment for experiment in experiments if not experiment.stopped]
    for place, later in enumerate(running):
        for earlier in running[:place]:
            if earlier.feed == later.feed:
                raise ValueError(f"{earlier.name} is running on {later.feed}; stop it first")
            if earlier.bundles and later.bundles:
                raise ValueError(f"{earlier.name} is already comparing bundles; stop it first")
    if (arms := sum(len(experiment.arms) for experiment in running)) > MAX_ARMS:
        raise ValueError(f"at most {MAX_ARMS} arms can run at once, and this would make {arms}")
