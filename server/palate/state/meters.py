"""A server's counters, in shared memory. Each word has one writer, so none needs a lock."""

import mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate._ext.meters import HISTOGRAM_WORDS
from palate._ext.recent import OVERHEAD, Ring
from palate.config import SOURCES
from palate.records import Table
from palate.state.recent import mapped_ring
from palate.storage.room import allocate

STAGES = ("profile", "sources", "features", "trees", "rules", "reply")
PROFILE, SOURCING, FEATURING, TREES, RULES, REPLY = range(len(STAGES))
SHED_CAUSES = ("overload", "deadline", "draining")
OVERLOAD, DEADLINE, DRAINING = range(len(SHED_CAUSES))
TRACKED_BYTES = 16 << 20
_RING_BYTES = OVERHEAD + TRACKED_BYTES
_MOST_METHODS, _STATUS_CODES = 40, 17
_BY_SOURCE = np.int64, len(SOURCES)
# One for each place of a worker, which its replacement takes over.
BOARD = np.dtype(
    [
        ("calls", np.int64, (_MOST_METHODS, _STATUS_CODES, HISTOGRAM_WORDS)),
        ("shed", np.int64, (_MOST_METHODS, len(SHED_CAUSES))),
        ("stages", np.int64, (len(STAGES), HISTOGRAM_WORDS)),
        ("proposed", *_BY_SOURCE),
        ("served", *_BY_SOURCE),
        ("tracked", *_BY_SOURCE),
        ("degraded", np.int64, (1,)),
    ]
)
# What the supervisor finds out.
WATCH = np.dtype(
    [
        ("impressions", *_BY_SOURCE),
        ("clicks", *_BY_SOURCE),
        ("started", np.int64),
        ("restarts", np.int64),
        ("store_up", np.int64),
        ("log_position", np.int64),
        ("waiting_since", np.int64),  # when a record that is not applied yet was first seen, or 0
    ]
)


class Meters(NamedTuple):
    tracked: Ring  # pages, for state.clicks
    watch: np.void
    boards: Table


def prepare_meters(data: Path, workers: int) -> None:
    """Before any process of a server starts. A new file leaves a dying server its own."""
    path = data / "live" / "meters"
    path.unlink(missing_ok=True)
    allocate(path, _RING_BYTES + WATCH.itemsize + workers * BOARD.itemsize)


def open_meters(data: Path) -> Meters:
    with (data / "live" / "meters").open("r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
        ring = mapped_ring(file, _RING_BYTES)
    watch = np.frombuffer(memory, WATCH, 1, _RING_BYTES)[0]
    return Meters(ring, watch, np.frombuffer(memory, BOARD, offset=_RING_BYTES + WATCH.itemsize))
