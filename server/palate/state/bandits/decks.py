"""The bandits' decks, in a file that the keeper writes and the workers map."""

from pathlib import Path

import numpy as np

from palate._ext.tables import DECK, NEWCOMERS_DECK
from palate.bundle.schema import GROUPS
from palate.records import Table
from palate.storage.experiments import MAX_ARMS

# Lane 0 learns from everyone. Each arm of an experiment has a lane of its own.
_SHAPE = (1 + MAX_ARMS, NEWCOMERS_DECK + GROUPS)


def _path(data: Path) -> Path:
    return data / "live" / "decks"


def reset_decks(data: Path) -> None:
    """Before any process of a server starts."""
    _path(data).unlink(missing_ok=True)
    _path(data).write_bytes(np.zeros(_SHAPE, DECK).tobytes())


def writable_decks(data: Path) -> Table:
    return np.asarray(np.memmap(_path(data), DECK, "r+", shape=_SHAPE))


def lane_views(data: Path) -> list[memoryview]:
    """Each lane's bytes, as the explorer takes them."""
    lanes = np.memmap(_path(data), np.uint8, "r").reshape(_SHAPE[0], -1)
    return [lane.data for lane in lanes]
