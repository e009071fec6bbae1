"""Metrics and logs."""

import json
import logging
import re
import sys
import time
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest

from palate.api.figures import read_figures
from palate.api.logs import LineFormatter
from palate.config import SOURCES, Settings
from palate.ingest.calls import events_record
from palate.records import HOUR, keys_of
from palate.state.clicks import ClickCounter, PageTracker
from palate.state.counters import ActionWeights
from palate.state.meters import STAGES, open_meters, prepare_meters
from palate.storage.served_records import ServedPage
from palate.v1 import data_pb2, feed_pb2
from tests.server import Client, eventually, outcome
from tests.watched import Watched


def test_figures_add_up_over_workers_and_outlast_one(data):
    with Watched(data, workers=2) as server:
        clients = server.clients()
        pages = [client.page(f"user-{n}", 7) for client in clients for n in range(3)]
        rows = clients[0].rows("user-1")
        assert outcome(clients[1].page, size=501)[0] == "INVALID_ARGUMENT"
        server.feeds.ExplainItem(feed_pb2.ExplainItemRequest(item_id="item-1"))
        (worker := server.child("worker")).kill()
        eventually(lambda: not worker.is_running() and server.metric("restarts_total") == 1)
        pages += [client.page() for client in server.clients()]

        metric = server.metrics()
        assert metric("calls_total", method="GetFeed", code="OK") == 8
        assert metric("calls_total", method="GetFeed", code="INVALID_ARGUMENT") == 1
        assert metric("call_seconds_bucket", method="GetFeed", le="+Inf") == 9
        for stage in STAGES:
            assert metric("stage_seconds_count", stage=stage) == 9
            assert metric("stage_seconds_sum", stage=stage) > 0
        feeds = sum(metric("call_seconds_sum", method=name) for name in ("GetFeed", "GetRows"))
        assert metric("stage_seconds_sum") < feeds
        served = Counter(item.source for page in (*pages, *rows) for item in page.items)
        assert {name: metric("source_served_total", source=name) for name in served} == served
        assert metric("source_served_total") == served.total()
        assert metric("source_proposed_total", source="covisitation") > served["covisitation"]
        assert metric("degraded_calls_total") == 0
        assert 0 < metric("bundle_age_seconds", bundle=server.clients()[0].status().bundle) < 1e5

        plain = msgspec.to_builtins(read_figures(data))
        assert (
            plain["workers"] == 2 and plain["sources"]["trending"]["served"] == served["trending"]
        )
        documented = (Path(__file__).parent.parent / "docs" / "monitoring.md").read_text()
        for name in re.findall(r"# TYPE (\w+)", server.get()[1]):
            assert f"`{name}`" in documented


def test_clicks_go_to_the_source_that_served_the_item(tmp_path):
    with Watched(tmp_path / "data", '[feeds.home]\npinned = ["a", "b"]') as server:
        server.upsert(*"abcd")
        page = server.page("ann")
        (third, source), *_ = [(each.item_id, each.source) for each in page.items[2:]]
        for _ in range(2):
            server.act("ann", "impression", "a", "b", third, "unserved", feed_id=page.feed_id)
        server.act("ann", "click", "b", feed_id="another replica's")
        server.act("ann", "click", "b")
        server.act("ann", "dislike", third, feed_id=page.feed_id)
        for action in ("click", "like"):
            server.act("ann", action, "a", feed_id=page.feed_id)
        server.act("ann", "impression", page.items[3].item_id, feed_id=page.feed_id)
        eventually(lambda: server.metric("source_impressions_total") == 4)
        metric = server.metrics()
        assert metric("source_clicks_total") == 1 and source != "pinned"
        assert metric("source_ctr", source="pinned") == 0.5

        assert metric("ingest_lag_seconds") < 60 and metric("store_up") == 1
        (keeper := server.child("keeper")).suspend()
        Client(server.address).act("ann", "like", "c")
        eventually(lambda: server.metric("ingest_lag_seconds") > 0.5)
        assert server.metric("log_position") > server.metric("applied_position")
        keeper.resume()
        eventually(lambda: server.metric("ingest_lag_seconds") == 0)


def test_a_tracked_page_lasts_half_an_hour_at_any_load(tmp_path):
    (tmp_path / "live").mkdir()
    prepare_meters(tmp_path, 1)
    meters, start = open_meters(tmp_path), time.time_ns() // 1000
    tracker, settings, rng = PageTracker(meters, 0), Settings(), np.random.default_rng(0)
    items = [f"item-{n}" for n in range(499)]
    keys, sources = keys_of(items).tobytes(), rng.integers(len(SOURCES), size=499, dtype=np.uint8)
    for number in range(20_000):  # five times what the ring holds
        now = start + number * HOUR // 40_000
        tracker.add(ServedPage(f"{number}", now, "", "", "", 0, keys, sources.tobytes(), b""))
    events = [{"user_id": "ann", "item_id": i, "action": "click", "feed_id": "0"} for i in items]
    record = events_record(data_pb2.RecordEventsRequest(events=events), settings.actions, now)
    ClickCounter(meters).count(record, ActionWeights(settings))
    assert meters.watch["clicks"].tolist() == np.bincount(sources).tolist()
    assert 0.1 < meters.boards["tracked"].sum() / meters.boards["served"].sum() < 0.2


@pytest.mark.parametrize("as_json", [True, False])
def test_users_text_stays_text_in_the_log(as_json):
    text = 'é\n{"level": "forged"}\r\x1b[2J\x9b\u202e%s\udc80'
    try:
        raise ValueError(text)
    except ValueError:
        record = logging.LogRecord("palate", logging.ERROR, "", 0, "%s", (text,), sys.exc_info())
    record.lane = text
    first, *trace = LineFormatter("worker", as_json).format(record).split("\n")
    assert all(line.isprintable() for line in (first, *trace))
    if as_json:
        entry = json.loads(first)
        assert (entry["message"], entry["lane"], entry["level"], trace) == (text, text, "error", [])
        assert text in entry["exception"]
    else:
        assert "error worker: é\\n" in first and all(line.startswith("    ") for line in trace)
