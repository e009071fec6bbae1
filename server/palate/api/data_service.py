"""DataService: validate, write, and wait until a change to the catalogue is in effect."""

from palate.api.marks import mark_message
from palate.api.transport import Call
from palate.feed.live import Live
from palate.ingest import calls
from palate.ingest.uploads import attach_uploads
from palate.records import Deletions, Erasure, Items, Merge, wall_clock
from palate.state.control import BURST
from palate.state.writes import write
from palate.storage.erasures import Entry, append_journal, journals_of
from palate.storage.marks import marked_items
from palate.storage.room import require_reserve, scrape_room
from palate.storage.scroll_memory import ScrollMemory
from palate.storage.store import Store
from palate.v1 import data_pb2

_LONGEST_WAIT_SECONDS = 60


class DataService:
    def __init__(self, live: Live, store: Store, memory: ScrollMemory) -> None:
        self._live, self._store, self._memory = live, store, memory

    def UpsertItems(
        self, request: data_pb2.UpsertItemsRequest, call: Call
    ) -> data_pb2.UpsertItemsResponse:
        now = wall_clock()
        record = calls.items_record(request, now)
        record.received = now
        if all(item.hidden and not (item.image or item.video) for item in request.items):
            scrape_room(self._live.data)
        else:
            self._require_room()
        with_media = attach_uploads(self._live.data, self._store, request, record)
        if record.items:
            self._apply(record, call)
        marks = marked_items(self._store.media_index(), with_media) if with_media else ()
        return data_pb2.UpsertItemsResponse(marked_items=list(map(mark_message, marks)))

    def DeleteItems(
        self, request: data_pb2.DeleteItemsRequest, call: Call
    ) -> data_pb2.DeleteItemsResponse:
        record = calls.deletions_record(request)
        if record.item_ids:
            scrape_room(self._live.data)
            self._apply(record, call)
        return data_pb2.DeleteItemsResponse()

    def UpsertUsers(
        self, request: data_pb2.UpsertUsersRequest, call: Call
    ) -> data_pb2.UpsertUsersResponse:
        record = calls.users_record(request)
        if record.users:
            self._require_room()
            write(self._store, record)
        return data_pb2.UpsertUsersResponse()

    def RecordEvents(
        self, request: data_pb2.RecordEventsRequest, call: Call
    ) -> data_pb2.RecordEventsResponse:
        actions, burst = self._live.current().settings.actions, self._live.control.words[BURST]
        record = calls.events_record(request, actions, wall_clock(), burst)
        self._require_room()
        receipt = write(self._store, record)
        recorded = len(record.table) - receipt.repeats
        return data_pb2.RecordEventsResponse(recorded=recorded, repeats=receipt.repeats)

    def UpdateRelations(
        self, request: data_pb2.UpdateRelationsRequest, call: Call
    ) -> data_pb2.UpdateRelationsResponse:
        record = calls.relations_record(request)
        record.received = wall_clock()
        if record.packed:
            self._require_room()
            write(self._store, record)
        return data_pb2.UpdateRelationsResponse()

    def MergeUsers(
        self, request: data_pb2.MergeUsersRequest, call: Call
    ) -> data_pb2.MergeUsersResponse:
        record = calls.merge_record(request, wall_clock())
        self._require_room()
        write(self._store, record)
        self._memory.move(record.user, record.into, record.time)
        self._journal(record)
        return data_pb2.MergeUsersResponse()

    def DeleteUser(
        self, request: data_pb2.DeleteUserRequest, call: Call
    ) -> data_pb2.DeleteUserResponse:
        record = calls.erasure_record(request, wall_clock())
        scrape_room(self._live.data)
        write(self._store, record)
        self._memory.erase(record.user)
        self._journal(record)
        return data_pb2.DeleteUserResponse()

    def _require_room(self) -> None:
        """Hides and deletions do not ask: the reserve is for them too."""
        require_reserve(self._live.data, self._live.current().settings.upkeep.reserve_megabytes)

    def _journal(self, record: Merge | Erasure) -> None:
        for path in journals_of(self._live.data, self._live.current().settings.upkeep):
            # A merge matters only to a later erasure, which takes it to the disk.
            append_journal(path, [Entry.of(record)], durable=isinstance(record, Erasure))

    def _apply(self, record: Items | Deletions, call: Call) -> None:
        position = write(self._store, record).position
        self._live.control.await_applied(
            position, min(call.time_remaining(), _LONGEST_WAIT_SECONDS)
        )
