"""DataService: validate, write, and wait until a change to the catalogue is in effect."""

import grpc

from palate.config import Settings
from palate.ingest import calls
from palate.records import Deletions, Items, wall_clock
from palate.state.control import Control
from palate.state.writes import write
from palate.storage.store import Store
from palate.v1 import data_pb2

_LONGEST_WAIT_SECONDS = 60


class DataService:
    def __init__(self, control: Control, store: Store, settings: Settings) -> None:
        self._control, self._store, self._actions = control, store, settings.actions

    def UpsertItems(
        self, request: data_pb2.UpsertItemsRequest, context: grpc.ServicerContext
    ) -> data_pb2.UpsertItemsResponse:
        now = wall_clock()
        record = calls.items_record(request, now)
        record.received = now
        if record.items:
            self._apply(record, context)
        return data_pb2.UpsertItemsResponse()

    def DeleteItems(
        self, request: data_pb2.DeleteItemsRequest, context: grpc.ServicerContext
    ) -> data_pb2.DeleteItemsResponse:
        record = calls.deletions_record(request)
        if record.item_ids:
            self._apply(record, context)
        return data_pb2.DeleteItemsResponse()

    def UpsertUsers(
        self, request: data_pb2.UpsertUsersRequest, context: grpc.ServicerContext
    ) -> data_pb2.UpsertUsersResponse:
        record = calls.users_record(request)
        if record.users:
            write(self._store, record)
        return data_pb2.UpsertUsersResponse()

    def RecordEvents(
        self, request: data_pb2.RecordEventsRequest, context: grpc.ServicerContext
    ) -> data_pb2.RecordEventsResponse:
        record = calls.events_record(request, self._actions, wall_clock())
        receipt = write(self._store, record)
        recorded = len(record.table) - receipt.repeats
        return data_pb2.RecordEventsResponse(recorded=recorded, repeats=receipt.repeats)

    def _apply(self, record: Items | Deletions, context: grpc.ServicerContext) -> None:
        position = write(self._store, record).position
        self._control.await_applied(position, min(context.time_remaining(), _LONGEST_WAIT_SECONDS))
