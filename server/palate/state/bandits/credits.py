"""What the bandits take from events: the times of visits, and hits and impressions by occasion."""

import numpy as np

from palate.records import EVENT, NO_ITEM, SECOND, Events, Keys, Table, pair_keys
from palate.state.bandits.ledger import CALM, CREDIT
from palate.state.counters import ActionWeights
from palate.state.feed_ids import occasion_of
from palate.state.profiles import IMPRESSION_CODE


def visits_and_credits(records: list[Events], weights: ActionWeights) -> tuple[Keys, Table]:
    """Of all the records at once, as most are short."""
    events = np.frombuffer(b"".join(record.packed for record in records), EVENT)
    sizes = [len(record.packed) // EVENT.itemsize for record in records]
    calls = [(place, record.received, record.burst) for place, record in enumerate(records)]
    call, received, burst = np.repeat(calls, sizes, axis=0).T
    credits = _on_arrival(events, received, burst, weights)
    if any(record.feed_ids for record in records):
        listed = (r.feed_ids or [""] * size for r, size in zip(records, sizes, strict=True))
        _date_by_pages(credits, [feed_id for own in listed for feed_id in own], received)
    counted = (credits["hit"] != 0) | (events["action"] == IMPRESSION_CODE)
    # Searches show what a crowd has come for, but not what a feed earns in calm traffic.
    counted &= ~events["searched"] | (credits["hit"] != 0) & (credits["burst"] != CALM)
    # A page's twenty impressions are one visit.
    visitors = pair_keys(call, events["user"] + events["time"] // SECOND)
    visits = events["time"][np.unique(visitors, return_index=True)[1]]
    return visits, credits[counted & (events["item"] != NO_ITEM)]


def _on_arrival(events: Table, received: Keys, burst: Keys, weights: ActionWeights) -> Table:
    """An event that names no page goes to the state in which it arrived."""
    credits = np.zeros(len(events), CREDIT)
    credits["user"], credits["item"] = events["user"], events["item"]
    credits["hit"] = weights.of(events["action"], events["value"]) > 0
    credits["time"] = np.minimum(events["time"], received)
    credits["burst"] = burst * (events["time"] >= (burst - 1) * SECOND)
    return credits


def _date_by_pages(credits: Table, feed_ids: list[str], received: Keys) -> None:
    occasions = np.array([occasion_of(feed_id) for feed_id in feed_ids])
    served, began = occasions[:, 0], occasions[:, 1] * SECOND
    named = (served > 0) & (np.maximum(served, began) <= received + 60 * SECOND)
    for name, values in zip(("time", "burst", "cohort"), occasions.T, strict=True):
        credits[name][named] = values[named]
