"""Content vectors for the items that arrive after a bundle, made while the keeper goes on."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate.bundle.bundle import ENCODERS_FOLDER
from palate.bundle.projection import Part, Projection
from palate.records import MODALITIES, Floats, Halves, Item, Modality, Rows
from palate.state.embeddings import BATCHES, Embedder, source_of

# A lane each, so that no text waits for a clip. Bundles share the lanes, so what one has had
# encoded, the next finds in the cache.
_LANES = {modality: ThreadPoolExecutor(1, modality) for modality in MODALITIES}
_log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Job:
    row: int
    item: Item
    awaited: int
    vectors: dict[str, Halves] = field(default_factory=dict)
    failed: bool = False


class Arrived(NamedTuple):
    rows: Rows
    vectors: Floats
    unread: Rows  # those of the rows with a part that could not be read


class Arrivals:
    """The latest item goes first. After a crash, the log brings the same items here again."""

    def __init__(self, data: Path, bundle: Path | None, projection: Projection | None) -> None:
        self._projection = projection
        self._embedders = {
            modality: Embedder(data, modality, bundle / ENCODERS_FOLDER / modality, retries=True)
            for modality in MODALITIES
            if bundle and projection and modality in projection.layout.lengths
        }
        self._wake: Callable[[], None] = lambda: None
        self._jobs: dict[int, _Job] = {}
        self._queues: dict[Modality, list[_Job]] = {modality: [] for modality in self._embedders}
        self._running: dict[Modality, tuple[list[_Job], Future[Part]]] = {}
        self._ready: list[_Job] = []

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def ready(self) -> bool:
        return bool(self._ready)

    def start(self, wake: Callable[[], None]) -> None:
        """Load the models ahead of the first item. Another thread calls `wake` after each batch."""
        self._wake = wake
        for modality, embedder in self._embedders.items():
            _LANES[modality].submit(embedder.warm)

    def close(self) -> None:
        for embedder in self._embedders.values():
            embedder.close()

    def add(self, items: dict[int, Item]) -> None:
        if not self._projection:
            return
        for row, item in items.items():
            queues = [queue for name, queue in self._queues.items() if source_of(item, name)]
            self._jobs[row] = job = _Job(row, item, len(queues))
            for queue in queues or [self._ready]:
                queue.append(job)

    def take(self, most: int) -> Arrived | None:
        """Keep the lanes busy, and return some of the items whose parts have all been tried."""
        for modality in self._embedders:
            self._tend(modality)
        if not self._projection or not (jobs := self._latest(self._ready, most)):
            return None
        for job in jobs:
            del self._jobs[job.row]
        layout = self._projection.layout
        parts: dict[str, Part] = {
            name: Part.of([job.vectors.get(name) for job in jobs], layout.lengths[name])
            for name in self._embedders
        }
        vectors = self._projection.project(layout.inputs([job.item for job in jobs], parts))
        rows = np.array([job.row for job in jobs], np.int32)
        return Arrived(rows, vectors, rows[[job.failed for job in jobs]])

    def await_batch(self) -> None:
        wait([batch for _, batch in self._running.values()], return_when=FIRST_COMPLETED)

    def _tend(self, modality: Modality) -> None:
        if modality in self._running:
            if not self._running[modality][1].done():
                return
            self._collect(modality, *self._running.pop(modality))
        if jobs := self._latest(self._queues[modality], BATCHES[modality]):
            embed = self._embedders[modality].embed
            batch = _LANES[modality].submit(embed, [job.item for job in jobs])
            batch.add_done_callback(lambda _: self._wake())
            self._running[modality] = jobs, batch

    def _collect(self, modality: Modality, jobs: list[_Job], batch: Future[Part]) -> None:
        places: Iterable[int] = [-1] * len(jobs)
        if error := batch.exception():  # a model that fails must not keep items from being found
            _log.error("the %s of %d items could not be read: %s", modality, len(jobs), error)
        else:
            vectors, places = batch.result()
        for job, place in zip(jobs, places, strict=True):
            if place >= 0:
                job.vectors[modality] = vectors[place]
            job.failed |= bool(place < 0)
            job.awaited -= 1
            if not job.awaited:
                self._ready.append(job)

    def _latest(self, queue: list[_Job], most: int) -> list[_Job]:
        """Less those whose item has been replaced meanwhile."""
        jobs: list[_Job] = []
        while queue and len(jobs) < most:
            if self._jobs.get((job := queue.pop()).row) is job:
                jobs.append(job)
        return jobs
