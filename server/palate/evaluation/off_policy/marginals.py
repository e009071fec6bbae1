"""Each candidate's chance of each slot of a page, after all rules, from runs of the real picker."""

from random import Random

import numpy as np

from palate.feed.ranking import Ranking
from palate.records import Floats, Keys, Rows
from palate.storage.served_records import Trace

FREE = -1  # in place of a drawn row: the slot goes to a candidate


def rows_of(ranking: Ranking, keys: Keys) -> Rows:
    rows = ranking.tables.find(keys)
    return np.where(rows < 0, blank_row(ranking), rows)


def blank_row(ranking: Ranking) -> int:
    """Stands for an unknown item, and breaks no rule. A rerun's columns have a row to spare."""
    return ranking.tables.capacity - 1


def marginals(
    ranking: Ranking, trace: Trace, slot: int, drawn: Rows, runs: int, random: Random
) -> Floats:
    """By slot and candidate. `drawn` has the row that a deck gave each slot, or FREE.

    A run adds each slot's whole distribution, given the slots above it, and not just its pick.
    """
    feed, choice, rows = trace.feed, trace.choice, ranking.merger.rows
    count, places = len(choice.keys) // 8, np.flatnonzero(drawn != FREE)
    seated = count + len(places)
    rows[:count], rows[count:seated] = (
        rows_of(ranking, np.frombuffer(choice.keys, "<i8")),
        drawn[places],
    )
    scores, forced = np.zeros(seated, np.float32), np.full(trace.size, -1, np.int32)
    scores[:count], forced[places] = np.frombuffer(choice.scores, "<f4"), range(count, seated)
    ranking.rules.start(
        seated, scores, 0, feed.author_spacing, feed.category_spacing, feed.duplicate_similarity,
        trace.earlier, slot, feed.search_every, choice.searched,
    )  # fmt: skip
    sums = np.zeros((trace.size, count), np.float32)
    runs = runs if feed.temperature or feed.swap_rate else 1
    for _ in range(runs if count else 0):
        ranking.picker.pick(
            scores, count, trace.size, feed.temperature, random.getrandbits(64), ranking.rules,
            choice.pinned, feed.swap_rate, None, forced, sums,
        )  # fmt: skip
    return sums / np.float32(runs)
