"""Unary calls, taken straight from gRPC's core. This is the only user of grpcio's private API.

grpcio's own server gives every call a state object, locks, a future and a second thread, which
cost twice what the core does. It still owns the port, and answers streams and unknown methods.
"""

import logging
from collections.abc import Callable, Collection
from time import time
from typing import Any, NoReturn

import grpc
from grpc._cython import cygrpc  # type: ignore[attr-defined]

from palate._ext.meters import nanoseconds
from palate.api.access import Headers, Refusal
from palate.api.methods import Method

_log = logging.getLogger(__name__)


class Call:
    """Its request stays with gRPC until it is read. Any thread may end it, once."""

    __slots__ = ("_core", "_deadline", "_watched", "arrived", "cancelled", "method")

    def __init__(self, method: Method, event: Any) -> None:
        self.method, self.arrived = method, nanoseconds()
        self._core, self._deadline = event.call, event.call_details.deadline
        self._watched = self.cancelled = False

    def time_remaining(self) -> float:
        return max(self._deadline - time(), 0)

    def watch(self) -> None:
        """Keep `cancelled` up to date, which costs a further event."""
        self._watched = True
        self._core.start_server_batch((cygrpc.ReceiveCloseOnServerOperation(0),), self._closed)

    def read(self) -> None:
        self._core.start_server_batch((cygrpc.ReceiveMessageOperation(0),), self)

    def reply(self, message: bytes) -> None:
        self._end(0, b"", cygrpc.SendMessageOperation(message, 0))

    def refuse(self, refusal: Refusal) -> None:
        self._end(refusal.code.value[0], refusal.message.encode())

    def cancel(self) -> None:
        self._core.cancel()

    def _closed(self, operation: Any) -> None:
        self.cancelled = operation.cancelled()

    def _end(self, code: int, details: bytes, *message: object) -> None:
        operations = [
            cygrpc.SendInitialMetadataOperation(None, 0),
            *message,
            cygrpc.SendStatusFromServerOperation(None, code, details, 0),
        ]
        if not self._watched:
            operations.append(cygrpc.ReceiveCloseOnServerOperation(0))
        self._core.start_server_batch(operations, None)


class Inbox:
    """The queue of some methods' calls. Make it before the server starts, and open it after."""

    def __init__(self, server: grpc.Server, methods: Collection[Method]) -> None:
        self._server, self._methods = server._state.server, methods  # type: ignore[attr-defined]
        self._queue = cygrpc.CompletionQueue()
        self._server.register_completion_queue(self._queue)
        for method in methods:
            self._server.register_method(method.path)

    def open(self, expected: int) -> None:
        """Each method may have so many new calls in the queue. Others wait in gRPC, unseen."""
        for method in [*self._methods] * expected:
            self._server.request_registered_call(self._queue, self._queue, method.path, method)

    def deliver(
        self, arrived: Callable[[Call, Headers], None], read: Callable[[Call, bytes | None], None]
    ) -> NoReturn:
        """`read` gets None for a call that ended before its request came."""
        queue, expect = self._queue, self._server.request_registered_call
        while True:
            event = queue.poll()
            try:
                if isinstance(tag := event.tag, Call):
                    read(tag, event.batch_operations[0].message())
                elif isinstance(tag, Method):
                    expect(queue, queue, tag.path, tag)
                    if event.success:
                        arrived(Call(tag, event), event.invocation_metadata)
                elif tag:
                    tag(event.batch_operations[0])
            except Exception:  # gRPC cancels a call that is dropped, and the others go on
                _log.exception("a call was lost")
            del event, tag  # or an idle lane would keep its last request in memory
