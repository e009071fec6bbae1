"""The catalogue as it was in the past, so that no feature knows the future."""

from dataclasses import replace

import numpy as np

from palate.records import Rows, Table
from palate.state.catalogue import FOREVER
from palate.state.clock import ActivityClock
from palate.state.columns import DECLARED, NO_TREND, Columns
from palate.state.counters import ActionWeights, count_events
from palate.state.facts import UNDATED
from palate.state.shortlists import Shortlists

_COUNTED_BY_ROW = ("items", "listings", "until", "standing")
_COUNTED_OVERALL = ("totals", "knots", "trending", "fresh")


def in_order(events: Table, rows: Rows) -> tuple[Table, Rows]:
    """By time. Those that are so already are not copied."""
    if (events["time"][1:] >= events["time"][:-1]).all():
        return events, rows
    order = np.argsort(events["time"], kind="stable")
    return events[order], rows[order]


def _own_counts(columns: Columns) -> Columns:
    """A copy of the parts that events change. The rest, which is larger, is shared."""
    rows = columns.count + 1  # a blank one too, if there is room
    parts = {name: getattr(columns, name)[:rows] for name in _COUNTED_BY_ROW}
    parts |= {name: getattr(columns, name) for name in _COUNTED_OVERALL}
    # As bytes, because NumPy copies records one field at a time.
    return replace(columns, **{n: p.view(np.uint8).copy().view(p.dtype) for n, p in parts.items()})


class Replay:
    """Starts with no event counted, and only moves forward."""

    def __init__(self, final: Columns, events: Table, rows: Rows, weights: ActionWeights) -> None:
        self.columns = columns = _own_counts(final)
        self._events, self._rows = in_order(events, rows)
        self._times = self._events["time"].copy()
        self._weights, self._counted = weights, 0
        # Hidden or deleted items that were engaged with must have been on show then.
        self._until = columns.until[: columns.count].copy()
        declared = columns.listings["flags"][: columns.count] & DECLARED != 0
        self._until[(self._until == 0) & declared] = FOREVER
        columns.until[:] = 0
        created = columns.listings["created"][: columns.count]
        items, totals = columns.items[: columns.count], columns.totals
        items["engagements"] = items["impressions"] = items["dislikes"] = 0
        totals["engagements"] = totals["impressions"] = 0
        columns.listings["plays"] = columns.listings["first_shown"] = columns.standing[:] = 0
        items["trend"], totals["trend"] = -np.inf, NO_TREND
        items["born"][created == UNDATED] = np.nan
        dated = np.flatnonzero((created != UNDATED) & (final.until[: columns.count] > 0))
        self._dated = dated[np.argsort(created[dated], kind="stable")].astype(np.int32)
        self._created, self._published = created[self._dated], 0
        self._shortlists = Shortlists()

    def advance(self, now: int) -> None:
        """An undated item appears after its first event: any sooner would foretell that event."""
        new = slice(self._counted, int(np.searchsorted(self._times, now)))
        published = slice(self._published, int(np.searchsorted(self._created, now)))
        self._counted, self._published = new.stop, published.stop
        rows = self._rows[new]
        count_events(self.columns, rows, self._events[new], self._weights)
        today = ActivityClock(self.columns).days(np.array([now]))
        self.columns.totals["last_time"], self.columns.totals["last_day"] = now, today
        touched = np.union1d(rows, self._dated[published])
        self.columns.until[touched] = self._until[touched]
        self._shortlists.refresh(self.columns, touched, now)
