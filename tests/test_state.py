"""Properties of the folded state."""

import numpy as np
import pytest

from palate.records import DAY, HOUR, code_of
from palate.state.clock import ActivityClock
from palate.state.columns import empty_columns
from palate.state.counters import HALF_LIVES, count_events
from palate.state.shortlists import Shortlists
from palate.storage.served import ServedLog, forget_served, read_served
from palate.storage.served_records import ServedPage
from tests.random_state import NOW, WEIGHTS, RandomState, events_at


@pytest.mark.parametrize("seed", range(10))
def test_an_idle_gap_counts_as_one_day_at_most(seed):
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 5, HOUR, DAY, 3 * DAY, 400 * DAY], 60)
    times, clock = 1000 * DAY + np.cumsum(gaps), ActivityClock(empty_columns(None))
    batches = np.array_split(times, 6)
    for place in (3, 4, 2, 1, 5, 0, 3):  # outward, as with live events and a backfill
        clock.observe(rng.permutation(batches[place]))
    np.testing.assert_allclose(np.diff(clock.days(times)), np.minimum(gaps[1:] / DAY, 1), atol=1e-4)


def test_trends_are_decayed_counts_however_events_are_batched():
    columns, rng = RandomState(0).columns, np.random.default_rng(0)
    columns.items["trend"][:5], columns.totals["trend"] = -np.inf, -1e18
    rows = rng.integers(5, size=300).astype(np.int32)
    times = NOW - rng.integers(DAY, 20 * DAY, size=300)
    for batch in np.array_split(np.arange(300), 7):
        actions = np.full(len(batch), code_of("like"), np.uint32)
        count_events(columns, rows[batch], events_at(times[batch], actions), WEIGHTS)
    decayed = np.exp2((times[:, None] - NOW) / DAY / HALF_LIVES)
    shares = [decayed[rows == row].sum(axis=0) / decayed.sum(axis=0) for row in range(5)]
    found = np.exp2(columns.items["trend"][:5] - columns.totals["trend"])
    np.testing.assert_allclose(found, shares, 1e-3)


def test_shortlists_kept_up_to_date_lead_like_rebuilt_ones():
    state, kept = RandomState(0), Shortlists()
    columns, rng = state.columns, state.rng
    for _ in range(30):
        rows = rng.integers(state.count, size=40).astype(np.int32)
        actions = np.full(40, code_of("share"), np.uint32)
        count_events(columns, rows, events_at(NOW + rng.integers(HOUR, size=40), actions), WEIGHTS)
        columns.until[columns.trending[:25]] = 0
        kept.refresh(columns, rows, NOW)
    lists = columns.trending[:400].copy(), columns.fresh.copy()
    Shortlists().refresh(columns, rows[:0], NOW)
    assert (lists[0] == columns.trending[:400]).all() and (lists[1] == columns.fresh).all()


def test_served_pages_outlast_a_torn_record_but_not_their_retention(tmp_path):
    log = ServedLog(tmp_path, ["source"], ["feature"])
    for name, time in (("old", NOW - 31 * DAY), ("new", NOW - 29 * DAY)):
        log.append(ServedPage(name, time, "user", "home", "", 0, b"", b"", b""))
    log.close()
    for path in (tmp_path / "served").iterdir():
        path.write_bytes(path.read_bytes() + b"\x40\0\0\0torn")
    assert [page.feed_id for page in read_served(tmp_path)] == ["old", "new"]
    forget_served(tmp_path, 30, NOW)
    assert [page.feed_id for page in read_served(tmp_path)] == ["new"]
