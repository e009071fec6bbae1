"""Batches of a topic's records into the log. A batch that comes again changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

from palate.errors import InputError
from palate.ingest import calls, rules
from palate.ingest.dead_letters import Refusal
from palate.ingest.topics.formats import Delivery, deleted_id, event_in, item_in
from palate.ingest.uploads import attach_uploads
from palate.records import Deletions, Events, Item, Items
from palate.state.writes import vector_length, write
from palate.storage.store import Store
from palate.v1 import data_pb2


class _Change(NamedTuple):
    delivery: Delivery
    item: Item
    entry: data_pb2.Item | None  # None deletes the item


class _Event(NamedTuple):
    delivery: Delivery
    entry: data_pb2.Event


Parsed = TypeVar("Parsed", _Change, _Event)


class TopicWriter:
    """Refusals go out before any later write, as a write marks all before it as done."""

    def __init__(
        self, data: Path, store: Store, refuse: Callable[[Sequence[Refusal]], None]
    ) -> None:
        self._data, self._store, self._refuse = data, store, refuse

    def take_items(self, deliveries: Sequence[Delivery], topic_id: str, now: int) -> None:
        length = vector_length(self._store)

        def parse(delivery: Delivery) -> _Change:
            nonlocal length
            if delivery.value is None:
                return _Change(delivery, Item(deleted_id(delivery.key)), None)
            item = calls.checked_item(entry := item_in(delivery.value), now)
            length = rules.check_vector_length(item.vector, length)
            return _Change(delivery, item, entry)

        changes = self._sifted(deliveries, parse)
        for _, run in groupby(changes, lambda change: change.entry is None):
            self._write_parts(list(run), lambda part: self._write_changes(part, topic_id, now))

    def take_events(
        self, deliveries: Sequence[Delivery], actions: Mapping[str, float], now: int, burst: int
    ) -> None:
        def record_of(events: list[_Event]) -> Events:
            request = data_pb2.RecordEventsRequest(events=[event.entry for event in events])
            return calls.events_record(request, actions, now, burst)

        def parse(delivery: Delivery) -> _Event:
            record_of([event := _Event(delivery, event_in(delivery, now))])
            return event

        with suppress(InputError):  # most batches have no bad record, and need one pass
            write(self._store, record_of([_Event(one, event_in(one, now)) for one in deliveries]))
            return
        if events := self._sifted(deliveries, parse):
            self._write_parts(events, lambda part: write(self._store, record_of(part)))

    def _sifted(
        self, deliveries: Sequence[Delivery], parse: Callable[[Delivery], Parsed]
    ) -> list[Parsed]:
        parsed, refusals = [], []
        for delivery in deliveries:
            try:
                parsed.append(parse(delivery))
            except InputError as error:
                reason = error.reason if isinstance(error, calls.EntryError) else str(error)
                refusals.append((delivery, reason))
        self._refuse(refusals)
        return parsed

    def _write_parts(self, run: list[Parsed], write_run: Callable[[list[Parsed]], object]) -> None:
        """If the store refuses a run, halve it until the record to blame is alone."""
        try:
            write_run(run)
        except InputError as error:
            if half := len(run) // 2:
                self._write_parts(run[:half], write_run)
                self._write_parts(run[half:], write_run)
            else:
                self._refuse([(run[0].delivery, str(error))])

    def _write_changes(self, run: list[_Change], topic_id: str, now: int) -> None:
        """Less those that were written before, which would undo whatever calls did since."""
        ends = {change.delivery.partition: change.delivery.offset + 1 for change in run}
        facts = {partition: f"topic {topic_id} {partition}" for partition in ends}
        done = {partition: self._store.fact(name) or 0 for partition, name in facts.items()}
        run = [one for one in run if one.delivery.offset >= done[one.delivery.partition]]
        if not run:
            return
        offsets = {facts[part]: end for part, end in ends.items() if end > done[part]}
        record: Items | Deletions
        if entries := [change.entry for change in run if change.entry is not None]:
            record = Items([change.item for change in run], received=now, offsets=offsets)
            request = data_pb2.UpsertItemsRequest(items=entries)
            attach_uploads(self._data, self._store, request, record)
        else:
            record = Deletions([change.item.item_id for change in run], offsets)
        write(self._store, record)
