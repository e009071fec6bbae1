"""A dataset laid out for training: the catalogue's rows, and the events and likes on them."""

import numpy as np

from palate.bundle.schema import Schema
from palate.config import Settings
from palate.ingest.rules import quoted
from palate.progress import Say
from palate.records import NO_ITEM, Deletions, Events, Items, Mask, Rows, Table, keys_of
from palate.state.catalogue import Catalogue
from palate.state.clock import ActivityClock
from palate.state.columns import empty_columns
from palate.state.counters import ActionWeights
from palate.state.facts import order_facts
from palate.state.profiles import IMPRESSION_CODE
from palate.training.attributes import Survey, choose_schema
from palate.training.dataset import Dataset
from palate.training.histories import Histories


class Corpus:
    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset, self.items = dataset, list(dataset.items.values())
        self.weights, self.survey = ActionWeights(settings), Survey(self.items)
        self.schema = choose_schema(self.survey, Survey(dataset.users.values()))
        events = dataset.events()
        self._with_item = with_item = events["item"] != NO_ITEM
        self.events = events if with_item.all() else events[with_item]
        self.catalogue = _catalogue(dataset, self.events, self.schema)
        self.columns, find = self.catalogue.columns, self.catalogue.tables.find
        self.rows = find(self.events["item"])  # of the events
        self.histories = Histories(self.events, dataset)
        self.entry_rows = find(self.histories.entries["item"])
        repeats, correct = settings.feeds["home"].repeats, settings.ranker.correct
        self.likes = self.histories.likes(self.entry_rows, self.weights, repeats)
        # Which events owe something to how much their item was shown.
        self.presented: Mask = ~self.events["searched"] & (
            dataset.feed_ids()[with_item] != 0 if correct == "served" else correct == "everything"
        )

    def all_rows(self) -> Rows:
        return np.arange(self.columns.count, dtype=np.int32)

    def item_ids(self, count: int | None = None) -> list[str]:
        """By row."""
        return self.catalogue.tables.labels(self.all_rows()[:count])

    def known_at(self, position: int) -> Mask:
        """Which likes the log had at a position."""
        count = np.count_nonzero(self._with_item[: self.dataset.events_until(position)])
        return self.histories.arrivals[self.likes.places] < count

    def describe(self, say: Say) -> None:
        columns, schema, users = self.columns, self.schema, len(self.histories.user_keys)
        say(f"Read {columns.count:,} items, {users:,} users and {len(self.events):,} events.")
        unlisted = (columns.listings["flags"] == 0) & (columns.until == 0)
        if count := np.count_nonzero(unlisted[np.unique(self.rows)]):
            say(f"{count:,} items have events but are not in the catalogue, so no feed has them.")
        if names := (*schema.item_tags, *schema.item_numbers, *schema.user_traits):
            say(f"The ranker reads these attributes: {', '.join(map(quoted, names))}.")


def _catalogue(dataset: Dataset, events: Table, schema: Schema) -> Catalogue:
    """Rows go by popularity, so that the ones that requests read sit together in memory."""
    item_ids = dict.fromkeys(dataset.items)
    for record in dataset.records:
        if isinstance(record, Events):
            item_ids.update(dict.fromkeys(record.item_ids))
    names = list(item_ids)
    keys = keys_of(names)
    engaged = np.sort(events["item"][events["action"] != IMPRESSION_CODE])
    counts = np.searchsorted(engaged, keys, "right") - np.searchsorted(engaged, keys)
    catalogue = Catalogue(empty_columns(None, rows=len(names)), schema)
    catalogue.rows_for([names[place] for place in np.argsort(-counts, kind="stable").tolist()])
    if len(events):
        ActivityClock(catalogue.columns).observe(events["time"])
    for record in dataset.records:
        if isinstance(record, Items):
            catalogue.upsert(record)
        elif isinstance(record, Deletions):
            catalogue.delete(record)
        elif not catalogue.columns.total("declared"):
            catalogue.rows_of_events(record)
    order_facts(catalogue.columns)
    catalogue.order_posts()
    catalogue.columns.totals["position"] = dataset.position
    return catalogue
