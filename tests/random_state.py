"""Random catalogues and profiles, with gaps everywhere, for the kernels' property tests."""

import numpy as np

from palate._ext.covisitation import count_links
from palate._ext.tables import NEIGHBOURS, SEARCH, Tables, cue_table, quantised
from palate._ext.viewer import Viewer
from palate.bundle.bundle import Bundle
from palate.bundle.schema import Schema
from palate.config import ACTION_WEIGHTS, Settings
from palate.records import DAY, EVENT, SECOND, Item, Items, code_of
from palate.state import neighbours
from palate.state.catalogue import Catalogue
from palate.state.columns import empty_columns
from palate.state.counters import ActionWeights, count_events
from palate.state.profiles import ENTRY
from palate.state.relations import LINKED
from palate.state.shortlists import Shortlists
from palate.storage.store import Profile

NOW = 20_000 * DAY
WEIGHTS = ActionWeights(Settings())
_ACTIONS = np.array([code_of(name) for name in (*ACTION_WEIGHTS, "click", "gone")], np.uint32)


def events_at(times, actions):
    events = np.zeros(len(times), EVENT)
    events["time"], events["action"], events["value"] = times, actions, np.nan
    return events


class RandomState:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        count = self.count = int(rng.choice([1, 7, 90, 1500]))
        catalogue = Catalogue(empty_columns(None), Schema(("colour", "size"), ("price", "year")))
        self.catalogue, self.items = catalogue, [self.item(number) for number in range(count)]
        rows, _ = catalogue.upsert(Items(self.items))
        self.columns = columns = catalogue.columns
        centres = rng.standard_normal((5, 64))
        content = centres[rng.integers(5, size=count)] + 0.5 * rng.standard_normal((count, 64))
        catalogue.set_content(rows, self._some_absent(content))
        factors = self._some_absent(rng.standard_normal((count, 64)) / 30)
        items = columns.items[:count]
        items["factors"], items["factor_scale"] = quantised(factors)
        items["factor_norm"] = np.linalg.norm(factors, axis=1)
        items["audience_age"], items["audience_gender"] = rng.normal(0, 9, (2, count))
        seen = (rng.zipf(1.2, 20 * count) % count).astype(np.int32)
        times = NOW - rng.integers(40 * DAY, size=len(seen))
        count_events(columns, seen, events_at(times, rng.choice(_ACTIONS, len(seen))), WEIGHTS)
        Shortlists().refresh(columns, rows, NOW)
        linked = count - count // 10  # the rest are newer than the bundle
        users = np.sort(rng.integers(count // 3 + 1, size=len(seen))).astype(np.int32)
        starts, links = count_links(users, seen % linked, linked, 200, 0.3)
        # Cues of all three kinds, and search terms, on the same runs of links.
        self.terms = rng.integers(2**62, size=20)
        cued = rng.permutation(np.append(items["key"][:, None] + np.arange(3), self.terms))
        runs = (
            rng.choice(np.flatnonzero(np.diff(starts)), len(cued) // 2) if len(links) else rows[:0]
        )
        cues = cue_table(cued[: len(runs)], starts[runs], np.diff(starts)[runs])
        self.bundle = Bundle(link_starts=starts, links=links, cues=cues, cue_links=links)
        neighbours.cache(columns, rows, rng.integers(-1, count, (count, NEIGHBOURS)))
        self.tables = Tables(columns, starts, links, cues, links)
        self.viewer = Viewer(self.tables, WEIGHTS)

    def entries(self):
        """Packed, with repeats, unknown items, unknown actions and long gaps."""
        rng = self.rng
        entries = np.zeros(rng.choice([0, 1, 2, 6, 40, 700]), ENTRY)
        entries["item"] = rng.choice([*self.columns.items["key"][: self.count], 5], len(entries))
        gaps = rng.choice([0, 1000, DAY, 90 * DAY], len(entries), p=[0.2, 0.5, 0.28, 0.02])
        entries["time"] = NOW - np.cumsum(gaps)[::-1]
        entries["action"] = rng.choice(_ACTIONS, len(entries))
        entries["value"] = rng.choice([np.nan, -5, 1, 20, 9000], len(entries))
        return entries.tobytes()

    def profile(self):
        authors = np.unique(self.columns.items["author"][: self.count])
        flags = self.rng.choice([0, 0, 1, 2, 3, 4, 9, 16], len(authors)) * self.rng.integers(2)
        links = [
            (author, flag, 0)
            for author, flag in zip(authors, flags, strict=True)
            if author and flag
        ]
        relations = np.array(links, LINKED).tobytes()
        searches = np.zeros(self.rng.choice([0, 2, 48]), SEARCH)
        searchable = np.append(self.terms, self.columns.items["key"][: min(self.count, 40)])
        searches["key"] = self.rng.choice(searchable, len(searches))
        searches["time"] = np.sort(NOW - self.rng.integers(20 * DAY, size=len(searches)))
        return Profile(
            relations=relations,
            searches=searches.tobytes(),
            seen=self.entries(),
            history=self.entries(),
        )

    def item(self, number):
        rng = self.rng
        values = {"colour": rng.integers(4), "size": rng.integers(90), "price": rng.random()}
        return Item(
            f"item-{number}",
            categories=tuple(map(str, rng.integers(12, size=rng.integers(4)))),
            author_id=str(rng.integers(20)) if number % 5 else "",
            created=NOW - int(rng.integers(2000) * 2000 + number) * SECOND if number % 5 else None,
            expires=None if rng.random() < 0.8 else NOW + int(rng.integers(-DAY, DAY)),
            hidden=rng.random() < 0.1,
            attributes={name: str(value) for name, value in values.items() if rng.random() < 0.8},
        )

    def _some_absent(self, vectors):
        return (vectors * (self.rng.random((len(vectors), 1)) < 0.9)).astype(np.float32)
