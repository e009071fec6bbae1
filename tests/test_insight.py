"""InsightService, against real servers."""

import resource
import shutil
import time
import tracemalloc
from collections import Counter
from io import BytesIO

import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass
from PIL import Image

from palate.api.figures import read_figures
from palate.api.insight.aide import AideStoppedError
from palate.api.insight.exposure import exposure
from palate.api.insight.reports import Reports
from palate.evaluation.experiments import lifecycle
from palate.evaluation.experiments.report import report_of
from palate.evaluation.metrics import gini
from palate.records import HOUR, SECOND, Deletions, key_of
from palate.state.bandits.bursts import Traffic
from palate.state.bandits.history import BanditHistory, Posteriors, read_history
from palate.state.writes import write
from palate.storage.latest import latest_records
from palate.storage.opening import open_store
from palate.storage.served import read_served
from palate.v1 import feed_pb2, insight_pb2
from tests.console import browse, png
from tests.media_files import clip
from tests.server import Server, eventually, ids, outcome

SERVICE = insight_pb2.DESCRIPTOR.services_by_name["InsightService"]


def ask(server, method, /, **fields):
    described = SERVICE.methods_by_name[method]
    request = GetMessageClass(described.input_type)(**fields).SerializeToString()
    packed = server.channel.unary_unary(f"/{SERVICE.full_name}/{method}")(request, timeout=120)
    return GetMessageClass(described.output_type).FromString(packed)


def finished(server, method, **fields):
    def answered():
        answer = ask(server, method, **fields)
        return not answer.freshness.computing and answer

    answer = eventually(answered, 300)
    assert not answer.freshness.problem
    return answer


def pretending(user="", *events, **fields):
    events = [{"item_id": item, "action": action} for action, item in events]
    return {"user_id": user, "events": events, **fields}


def preview(server, *args, **fields):
    return ask(server, "PreviewFeed", preview=pretending(*args, **fields))


def listed(entries):
    return [entry.item.item_id for entry in entries]


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    with Server(shutil.copytree(trained, tmp_path_factory.mktemp("insight") / "data")) as server:
        server.settle()
        yield server


def test_a_preview_is_the_page_that_real_events_would_give(server):
    assert listed(preview(server, "user-3").items) == server.feed("user-3")
    first = listed(preview(server, "user-3").items)
    events = ("like", "item-7"), ("like", "item-8"), ("dislike", first[0])
    pretended = preview(server, "user-3", *events)
    assert listed(pretended.items) != first and first[0] not in listed(pretended.items)
    assert ids(pretended.short_term_tastes[:2]) == ["item-8", "item-7"]
    assert [(e.action, e.pretended) for e in pretended.history[:3]] == [
        (action, True) for action, _ in reversed(events)
    ]
    assert not pretended.history[3].pretended and pretended.long_term_tastes
    assert all(entry.reason.text and entry.source for entry in pretended.items)
    for action, item in events:
        server.act("user-3", action, item)
    server.settle()
    # Real events also move the items' counts and the clock, so the two are only close.
    assert len(set(server.feed("user-3")) & set(listed(pretended.items))) >= 12


def test_a_stranger_gets_the_topic_that_they_pretend_to_like(server, world):
    liked = [f"item-{row}" for row in np.flatnonzero(world.items.topic == 2)[:4]]
    pages = preview(server), preview(server, "", *(("like", item) for item in liked))
    before, after = (Counter(map(world.topic_of, listed(page.items))) for page in pages)
    assert before[world.topic_of(liked[0])] < 10 <= after[world.topic_of(liked[0])]
    assert not pages[0].history and "home" in pages[0].feeds


def test_an_explanation_goes_by_the_pretended_history(server):
    def explain(item, *events):
        asked = pretending("user-4", *events)
        return ask(server, "ExplainPreview", preview=asked, item_id=item).explanation

    top = listed(preview(server, "user-4").items)[0]
    assert (explain(top).verdict, explain(top).slot) == (feed_pb2.VERDICT_SHOWN, 1)
    assert explain(top, ("dislike", top)).rules == ["disliked"]
    assert explain(top, ("like", top)).rules == ["engaged_hold_back"]
    like = "like", "item-9"
    assert explain(listed(preview(server, "user-4", like).items)[2], like).slot == 3


def test_previewing_changes_no_user_and_no_statistic(server):
    store = open_store(server.data)

    def everything():
        figures = read_figures(server.data)
        return (
            server.status(),
            store.profiles([0, key_of("user-5"), key_of("nobody")]),
            list(read_served(server.data)),
            (figures.stages, figures.sources, figures.degraded),
            ask(server, "GetFigures").calls,
        )

    server.settle()
    before, unserved = everything(), listed(preview(server, "user-5", feed="default").items)
    for user in ("user-5", "nobody", ""):
        for feed in ("default", "trending", "different"):
            asked = pretending(user, ("like", "item-1"), ("dislike", "item-2"), feed=feed)
            assert ask(server, "PreviewFeed", preview=asked).items
            ask(server, "ExplainPreview", preview=asked, item_id="item-3")
    assert everything() == before
    # This feed holds back what was served, and what was only previewed is not.
    assert set(server.feed("user-5", feed="default")[:5]) & set(unserved[:5])


@pytest.mark.parametrize(
    ("method", "fields", "code", "words"),
    [
        ("PreviewFeed", {"preview": {"page_size": 101}}, "INVALID_ARGUMENT", "1 to 100"),
        ("PreviewFeed", {"preview": {"feed": "hone"}}, "INVALID_ARGUMENT", "'home'"),
        ("PreviewFeed", {"preview": pretending("", ("lik", "a"))}, "INVALID_ARGUMENT", "like"),
        (
            "PreviewFeed",
            {"preview": pretending("", *[("like", "a")] * 201)},
            "INVALID_ARGUMENT",
            "200",
        ),
        ("ExplainPreview", {"item_id": "none"}, "NOT_FOUND", "no item"),
        ("SearchItems", {"query": "x" * 513}, "INVALID_ARGUMENT", "512"),
        ("GetThumbnails", {"item_ids": ["a"] * 51}, "INVALID_ARGUMENT", "50"),
        ("GetExposure", {"hours": 721}, "INVALID_ARGUMENT", "720"),
        ("GetBanditHistory", {"hours": -1}, "INVALID_ARGUMENT", "24"),
        ("GetExperimentReport", {"name": "../x"}, "NOT_FOUND", "no experiment"),
    ],
)
def test_bad_requests_are_refused(server, method, fields, code, words):
    status, message = outcome(ask, server, method, **fields)
    assert status == code and words in message


def test_users_and_items_can_be_found_but_no_erased_user(server):
    server.upsert({"item_id": "x1", "title": "Große Wellen", "categories": ["sea"], "hidden": True})
    (found,) = ask(server, "SearchItems", query="wellen GROSSE").items
    assert (found.item_id, found.categories, found.unavailable) == ("x1", ["sea"], True)
    similar = ids(ask(server, "SearchItems", query="item-19").items)
    assert similar[0] == "item-19" and len(set(similar)) == 20
    for user in ("Ann", "Anna", "Bo"):
        server.act(user, "click", "item-1")
    server.erase("Anna")
    users = [user.user_id for user in ask(server, "ListActiveUsers").users]
    assert users[:2] == ["Bo", "Ann"] and len(users) == 20
    assert [user.user_id for user in ask(server, "ListActiveUsers", query="ANN").users] == ["Ann"]


def test_thumbnails_are_made_anew_outside_the_worker(server):
    secret = b"where this was taken"
    server.upsert(
        {"item_id": "red", "image": png("red") + secret},
        {"item_id": "page", "image": b"<svg onload='alert(1)'/>"},
    )
    (one,) = ask(server, "GetThumbnails", item_ids=["page", "red", "item-1", "none"]).thumbnails
    picture = Image.open(BytesIO(one.jpeg))
    assert (one.item_id, picture.format, picture.size) == ("red", "JPEG", (256, 256))
    assert picture.getpixel((9, 9))[0] > 240 and secret not in one.jpeg
    server.upsert({"item_id": "film", "video": clip()})
    (frame,) = ask(server, "GetThumbnails", item_ids=["film"]).thumbnails
    assert Image.open(BytesIO(frame.jpeg)).getpixel((9, 9))[0] > 150
    worker = server.child("worker")
    assert not any("_imaging" in part.path for part in worker.memory_maps())
    (aide,) = worker.children()
    assert aide.nice() > worker.nice() and 2 << 30 < aide.rlimit(resource.RLIMIT_DATA)[0] < 3 << 30
    aide.kill()
    eventually(lambda: not worker.children())
    assert ask(server, "SearchItems", query="red").items[0].item_id == "red"
    server.delete("red")
    assert not ask(server, "GetThumbnails", item_ids=["red"]).thumbnails


def test_exposure_ctr_figures_and_posteriors_count_real_traffic(empty, monkeypatch):
    assert not finished(empty, "GetExposure", hours=2).pages and not preview(empty).items
    items = [f"i{number}" for number in range(200)]
    empty.upsert(*items)
    users = [f"u{number}" for number in range(40)]
    pages = browse(empty, users, lambda user: [0, 2] if int(user[1:]) < 10 else [0])
    pages += [empty.page("", 5), empty.page("u0", 5, page_token=pages[0].next_page_token)]
    report = finished(empty, "GetExposure")
    slots = Counter(item for page in pages for item in ids(page.items))
    assert (report.pages, report.catalogue_items, report.served_items) == (42, 200, len(slots))
    assert report.gini == pytest.approx(gini(np.array([slots[item] for item in items])))
    assert report.exposure_curve[1] == pytest.approx(sum(sorted(slots.values())[-2:]) / 210)
    assert report.most_served[0].slots == max(slots.values()) and report.has_impressions
    assert [(one.served, one.shown, one.clicked) for one in report.positions] == [
        *((41, 40, clicked) for clicked in (40, 0, 10, 0, 0)),
        *[(1, 0, 0)] * 5,
    ]
    by_source = Counter(item.source for page in pages for item in page.items)
    assert {one.name: one.served for one in report.sources} == by_source
    assert sum(one.clicked for one in report.sources) == 50 and not report.truncated
    monkeypatch.setattr("palate.api.insight.exposure._MOST_SLOTS", 54)
    part = insight_pb2.GetExposureResponse.FromString(exposure(empty.data, 1))
    assert (part.pages, part.truncated) == (10, True)

    figures = ask(empty, "GetFigures")
    calls = {one.method: sum(one.latency.counts) for one in figures.calls}
    assert calls == {"GetFeed": 42, "UpsertItems": 1, "RecordEvents": 1}
    assert sum(figures.stages[0].latency.counts) == 42

    def has_learned():
        history = ask(empty, "GetBanditHistory")
        visits = sum(one.visits_per_second for one in history.traffic) * history.step_seconds
        return (
            visits and history.trending and history.trending[0].posteriors[-1].alpha > 6 and history
        )

    clicked = {page.items[slot].item_id for page in pages[:40] for slot in (0, 2)}
    assert eventually(has_learned).trending[0].item.item_id in clicked


def test_an_experiments_report_is_the_command_lines_over_time(server):
    started = lifecycle.start(server.data, "trial", feeds=["shuffled", "default"])
    eventually(lambda: server.status().experiments)
    assert (
        preview(server, "user-1", feed="shuffled").arm
        == started.arms[started.arm_of(key_of("user-1"))].name
    )
    random = np.random.default_rng(0)

    def clicks(user):
        return range(random.integers(2) + started.arm_of(key_of(user)))

    for batch in range(9):
        browse(server, [f"t{batch}-{number}" for number in range(100)], clicks, "shuffled", 2)
    answer, expected = (
        finished(server, "GetExperimentReport", name="trial"),
        report_of(server.data, started),
    )
    assert answer.outcome == insight_pb2.EXPERIMENT_OUTCOME_WINNER
    assert (answer.verdict, answer.users) == (expected.verdict.words, expected.users)
    control, other = answer.metrics[0].arms
    first, last = other.differences[0], other.differences[-1]
    assert not control.differences and last.low == expected.comparisons[0].differences[1].low
    assert first.time.ToDatetime() < last.time.ToDatetime()
    lifecycle.stop(server.data, "trial")
    assert ask(server, "ListExperiments").experiments[0].HasField("stop_time")
    assert finished(server, "GetExperimentReport", name="trial").verdict == answer.verdict


def test_a_report_is_kept_and_outlasts_a_failure(tmp_path, monkeypatch):
    answers = [b"first", AideStoppedError("it crashed")]

    def answer(*_):
        if isinstance(result := answers.pop(0), Exception):
            raise result
        return result

    def latest():
        return eventually(lambda: not (got := reports.latest("exposure", 1))[1].computing and got)

    monkeypatch.setattr("palate.api.insight.aide.Aide.ask", answer)
    reports, clock = Reports(tmp_path), time.monotonic
    assert latest() == (first := latest()) and first[0] == b"first"
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
    content, freshness = latest()
    assert (content, freshness.problem) == (b"first", "it crashed")
    assert freshness.compute_time == first[1].compute_time


def test_exposure_reads_nothing_that_the_bundle_was_trained_on(data, monkeypatch):
    store = open_store(data)
    imported, runs, starts = store.last_position(), type(store).runs, []
    with Server(data) as server:
        browse(server, ["user-1"], lambda user: [0])
        monkeypatch.setattr(
            type(store), "runs", lambda s, after, end: starts.append(after) or runs(s, after, end)
        )
        report = insight_pb2.GetExposureResponse.FromString(exposure(data, 1))
    assert report.positions[0].clicked == 1 and min(starts) == imported


def test_the_log_is_read_backwards_without_holding_all_of_an_import(tmp_path):
    store, sizes = open_store(tmp_path, durable=False), [300_000] * 60 + [1] * 300
    positions = [write(store, Deletions(["x" * size])).position for size in sizes]
    tracemalloc.start()
    read = [position for position, _ in latest_records(store)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read == positions[::-1] and peak < 6 << 20


def test_the_bandits_history_is_bounded_and_keeps_a_short_burst(tmp_path):
    (tmp_path / "live").mkdir()
    history, traffic, start = BanditHistory(tmp_path), Traffic(), 500_000 * HOUR
    traffic.count(start + np.arange(0, 2 * HOUR, SECOND // 2))
    arms = Posteriors(np.arange(1, 101), np.arange(1.0, 101), np.full(100, 50.0))
    for now in range(start + 115 * SECOND, start + 2 * HOUR, 5 * SECOND):
        if now == start + HOUR + 10 * SECOND:
            history.note_burst(now)
        history.add(now, traffic, arms, arms)
    (fine_step, fine), (_, coarse) = (read_history(tmp_path, hours, now) for hours in (1, 24))
    assert (fine_step, len(fine), len(coarse)) == (5, 720, 60)
    assert fine["bursting"].sum() == coarse["bursting"].sum() == 1
    assert set(fine["visits"]) == {2} and fine["trending"]["key"][-1, 0] == 100
    assert (tmp_path / "live" / "bandit-history").stat().st_size < 2_300_000
