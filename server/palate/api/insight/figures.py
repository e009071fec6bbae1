"""The server's figures and the bandits' history, as messages."""

from math import isnan
from pathlib import Path

import numpy as np

from palate._ext.tables import Tables
from palate.api.figures import BOUNDS, Latency, read_figures
from palate.api.insight.items import summaries
from palate.api.methods import METHODS
from palate.feed.live import Live
from palate.records import wall_clock
from palate.state.bandits.history import read_history
from palate.v1 import insight_pb2 as api

_TRAFFIC = {method.name: method.need for method in METHODS if method.need in ("read", "write")}
_ARMS_SHOWN = 4


def figures_message(data: Path) -> api.GetFiguresResponse:
    figures = read_figures(data)
    waiting = figures.log_position - figures.applied_position
    response = api.GetFiguresResponse(
        workers=figures.workers,
        restarts=figures.restarts,
        bound_seconds=BOUNDS,
        shed_calls=sum(sum(figures.shed[name].values()) for name in _TRAFFIC),
        degraded_feeds=figures.degraded,
        store_up=figures.store_up,
        waiting_records=waiting,
        ingest_lag_seconds=figures.ingest_lag_seconds,
    )
    response.time.FromMicroseconds(wall_clock())
    response.start_time.FromMicroseconds(figures.started)
    for calls in figures.calls:
        if calls.method in _TRAFFIC and any(calls.latency.counts):
            writes, latency = _TRAFFIC[calls.method] == "write", _latency(calls.latency)
            response.calls.add(method=calls.method, code=calls.code, writes=writes, latency=latency)
    for stage, spent in figures.stages.items():
        response.stages.add(stage=stage, latency=_latency(spent))
    if topics := figures.topics:
        response.topics.records, response.topics.seconds = topics.lag_records, topics.lag_seconds
        response.topics.dead_letters = topics.dead_letters
    return response


def bandit_history(live: Live, hours: int) -> api.GetBanditHistoryResponse:
    step, samples = read_history(live.data, hours, wall_clock())
    response, times = api.GetBanditHistoryResponse(step_seconds=step), samples["time"].tolist()
    for time, visits, calm, bursting in samples[["time", "visits", "calm", "bursting"]].tolist():
        response.traffic.add(
            visits_per_second=visits,
            calm_per_second=None if isnan(calm) else calm,
            bursting=bursting,
        ).time.FromMicroseconds(time)
    columns = live.current().generation.columns
    tables = Tables(columns)
    for bandit in ("trending", "discovery") if times else ():
        arms = samples[bandit]
        rows = tables.find(np.ascontiguousarray(arms["key"][-1, :_ARMS_SHOWN]))
        keys = columns.items["key"][rows := rows[rows >= 0]]
        for key, item in zip(keys, summaries(columns, tables, rows), strict=True):
            history, found = getattr(response, bandit).add(item=item), arms["key"] == key
            for place, (_, alpha, beta) in zip(
                found.nonzero()[0].tolist(), arms[found].tolist(), strict=True
            ):
                history.posteriors.add(alpha=alpha, beta=beta).time.FromMicroseconds(times[place])
    return response


def _latency(latency: Latency) -> api.Latency:
    return api.Latency(counts=latency.counts, total_seconds=latency.seconds)
