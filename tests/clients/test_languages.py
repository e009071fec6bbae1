"""The four clients, installed as their READMEs say, against one server with keys and mutual TLS.

Each language's scenario makes the same calls, and prints a label and a result on each line.
"""

from collections import defaultdict
from types import SimpleNamespace

import grpc
import pytest

from palate.records import Events
from palate.storage.opening import open_store
from tests.clients.apps import Go, Java, Python, TypeScript
from tests.clients.faults import Faults
from tests.relay import Relay


@pytest.fixture(scope="module", params=[Python, Go, Java, TypeScript], ids=lambda app: app.language)
def app(request, guarded, tmp_path_factory):
    with Relay(guarded.admitted) as plain:
        yield request.param(tmp_path_factory.mktemp("app"), guarded.environment, plain.address)


@pytest.fixture(scope="module")
def run(app, guarded):
    pair = [(guarded.data / name).read_bytes() for name in ("server.key", "server.pem")]
    with Faults(guarded.admitted, grpc.ssl_server_credentials([pair])) as faults:
        printed = app.run(app.scenario, PALATE_FAULTS=faults.address, NAME=app.language)
    said = defaultdict(list)
    for label, _, result in (line.partition(" ") for line in printed.splitlines()):
        said[label].append(result)
    return SimpleNamespace(said=said, attempts=faults.attempts, seconds_left=faults.seconds_left)


def test_a_scroll_with_feedback_between_its_pages(app, run, guarded):
    pages = [line.split() for line in run.said["page"]]
    assert [len(items) for _, *items in pages] == [3, 3, 1]
    shelf = {f"{app.language}-{number}" for number in range(7)}
    assert {item for _, *items in pages for item in items} == shelf
    assert run.said["recorded"] == ["1"]

    feed_id, liked, *_ = pages[0]
    records = [record for _, batch in open_store(guarded.data).read(0) for record in batch]
    (like,) = (r for r in records if isinstance(r, Events) and r.user_ids == [app.language])
    assert (like.item_ids, like.actions, like.feed_ids) == ([liked], ["like"], [feed_id])

    feed_ids, items = zip(*map(str.split, run.said["item"]), strict=True)
    assert sorted(items) == sorted(shelf - {liked})
    assert [feed_ids.count(each) for each in dict.fromkeys(feed_ids)] == [3, 3]


def test_a_page_is_fetched_only_when_asked_for(run):
    assert len(run.attempts["lazy"]) == 1


def test_a_refusal_says_why_and_is_not_retried(run):
    (refusal,) = run.said["refused"]
    assert refusal.startswith("INVALID_ARGUMENT") and "page_size" in refusal and "500" in refusal
    assert run.said["refused-scroll"] == ["INVALID_ARGUMENT"]
    assert len(run.attempts["refused"]) == 1


def test_a_caller_needs_the_key_and_both_certificates(run):
    assert run.said["no-key"] == ["UNAUTHENTICATED"]
    assert run.said["no-certificate"] == run.said["unknown-authority"] == ["UNAVAILABLE"]
    (error,) = run.said["bad-key"]
    assert "not one word" in error and "secret" not in error


def test_a_key_does_not_leave_loopback_in_plain_text_unasked(run):
    (error,) = run.said["plain-key"]
    assert "unencrypted" in error


def test_connections_are_used_in_turn_and_reach_every_worker(run):
    pids = run.said["worker"]  # twice round 32 connections: one chance in 2^31 to miss a worker
    assert len(pids) == 64 and pids[:32] == pids[32:] and len(set(pids)) == 2


def test_an_event_whose_reply_was_lost_counts_once(run):
    first, second = run.attempts["lost"]
    assert first == second and first.events[0].event_id and first.events[0].HasField("event_time")
    assert run.said["lost"] == ["0 1"]  # recorded, repeats


def test_an_event_counts_again_unless_it_was_stamped(run):
    assert run.said["unstamped"] == ["1", "1"] and run.said["stamped"] == ["1", "0"]


def test_outages_and_overload_are_retried_but_not_for_ever(run):
    outcomes = {user: (*run.said[user], len(run.attempts[user])) for user in ("shed", "down")}
    assert outcomes == {"shed": ("OK", 3), "down": ("UNAVAILABLE", 5)}
    assert run.said["large"] == ["OK"] and run.attempts["large"][1].ByteSize() > 1 << 20


def test_a_request_above_the_limit_is_refused_unsent(app, run):
    refusal = "ValueError" if app.language == "python" else "RESOURCE_EXHAUSTED"
    assert run.said["huge"] == [refusal] and "huge" not in run.seconds_left


def test_retries_stop_when_most_calls_fail(run):
    assert run.said["flood"] == ["RESOURCE_EXHAUSTED"] * 40
    assert 110 <= len(run.attempts["flood"]) <= 125  # about 20 calls of five attempts, then of one


def test_a_deadline_has_a_default_that_a_client_or_a_call_overrides(run):
    assert run.seconds_left["default"] < 11
    assert 100 < run.seconds_left["client"] < 205 and 205 < run.seconds_left["call"] < 410
    assert run.said["stalled"] == ["DEADLINE_EXCEEDED"]


def test_the_example_runs(app):
    lines = [line.split(": ") for line in app.run(app.example).splitlines()]
    assert sorted(title for title, reason in lines if reason) == ["Alien", "Dune", "Solaris"]


def test_the_readme_runs(app, run):
    scores = [float(line.split()[1]) for line in app.run(app.readme).splitlines()]
    assert len(scores) == 5
