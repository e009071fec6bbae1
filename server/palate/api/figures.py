"""A running server's figures, summed over its workers, as plain data."""

from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from grpc import StatusCode
from msgspec import Struct
from numpy.typing import NDArray

from palate._ext.meters import BOUND_NANOSECONDS
from palate.api.methods import METHODS
from palate.bundle.shelf import manifest_of
from palate.config import SOURCES
from palate.errors import PalateError
from palate.ingest.topics.progress import Progress, read_progress
from palate.records import SECOND, wall_clock
from palate.state.control import APPLIED, Control
from palate.state.meters import SHED_CAUSES, STAGES, open_meters

BOUNDS = tuple(nanoseconds / 1e9 for nanoseconds in BOUND_NANOSECONDS)


class Latency(Struct):
    counts: list[int]  # up to each of BOUNDS, in seconds, and beyond them; not cumulative
    seconds: float  # in all


class Calls(Struct):
    method: str
    code: str
    latency: Latency


class Source(Struct):
    proposed: int
    served: int
    tracked: int  # of those served, the ones whose events are counted
    impressions: int
    clicks: int

    @property
    def ctr(self) -> float | None:
        """Over impressions; or over the items served, for callers that send none."""
        shown = self.impressions or self.tracked
        return self.clicks / shown if shown else None


class Figures(Struct):
    """Counts are since the server started."""

    started: int
    workers: int
    restarts: int
    calls: list[Calls]
    shed: dict[str, dict[str, int]]  # by method and cause
    degraded: int
    stages: dict[str, Latency]
    sources: dict[str, Source]
    store_up: bool
    log_position: int
    applied_position: int
    ingest_lag_seconds: float
    topics: Progress | None  # in a cluster
    bundle: str
    bundle_age_seconds: float | None


def read_figures(data: Path) -> Figures:
    """Any process of the server may ask."""
    _, watch, boards = open_meters(data)
    sums = {name: boards[name].sum(axis=0) for name in boards.dtype.names or ()}
    columns = [sums["proposed"], sums["served"], sums["tracked"]]
    by_source = np.stack([*columns, watch["impressions"], watch["clicks"]], axis=1).tolist()
    now, bundle, age = wall_clock(), "", None
    # There may be no orders yet, and a bundle may be on its way out.
    with closing(Control(data)) as control, suppress(FileNotFoundError, PalateError):
        applied = control.words[APPLIED]
        if bundle := control.orders().current:
            age = (now - manifest_of(data, bundle).created) / SECOND
    # The lag is sampled, and the record that it tells of may have been applied since.
    waiting_since = int(watch["waiting_since"]) if watch["log_position"] > applied else 0
    return Figures(
        started=int(watch["started"]),
        workers=len(boards),
        restarts=int(watch["restarts"]),
        calls=[
            Calls(method.name, code.name, _latency(histogram))
            for method in METHODS
            for code in StatusCode
            if (histogram := sums["calls"][method.place, code.value[0]]).any()
            or code is StatusCode.OK
        ],
        shed={
            method.name: dict(zip(SHED_CAUSES, sums["shed"][method.place].tolist(), strict=True))
            for method in METHODS
        },
        degraded=int(sums["degraded"][0]),
        stages=dict(zip(STAGES, map(_latency, sums["stages"]), strict=True)),
        sources={name: Source(*row) for name, row in zip(SOURCES, by_source, strict=True)},
        store_up=bool(watch["store_up"]),
        log_position=max(int(watch["log_position"]), applied),
        applied_position=applied,
        ingest_lag_seconds=(now - (waiting_since or now)) / SECOND,
        topics=read_progress(data),
        bundle=bundle,
        bundle_age_seconds=age,
    )


def _latency(histogram: NDArray[np.int64]) -> Latency:
    *counts, nanoseconds = histogram.tolist()
    return Latency(counts, nanoseconds / 1e9)
