"""Runs a service's methods, with Palate's errors as status codes.

To gRPC each takes a stream of requests, which on the wire is no different from one. So a call can
be refused, or dropped, before its message is read.
"""

import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn

import grpc
from grpc import StatusCode

from palate._ext.meters import Meter, nanoseconds
from palate.api.access import Refusal
from palate.api.lanes import Lane, sharing_the_gil
from palate.api.methods import Method
from palate.api.pool import InlinePool
from palate.errors import InputError, NotFoundError, PalateError
from palate.state.meters import DEADLINE, DRAINING, OVERLOAD

arrival: ContextVar[int] = ContextVar("arrival")  # gRPC keeps a context for each call
_MOST_MESSAGE_BYTES = 2000  # escaped, this still fits in the 8 KiB of headers that callers take
_LATE = Refusal(StatusCode.DEADLINE_EXCEEDED, "the deadline passed before the call's turn came")
OVERLOADED = Refusal(StatusCode.RESOURCE_EXHAUSTED, "the server is overloaded; try again later")
STOPPING = Refusal(StatusCode.UNAVAILABLE, "this server is stopping; try another")
_SHED_CAUSES = {_LATE: DEADLINE, OVERLOADED: OVERLOAD, STOPPING: DRAINING}
_INLINE = InlinePool(1)
_log = logging.getLogger(__name__)


class _ShedError(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def answering(
    method: Method, run: Callable[[Any, grpc.ServicerContext], Any], lane: Lane, meter: Meter
) -> "grpc.RpcMethodHandler[Any, Any]":
    """`run` returns a message, or its bytes."""
    place, parse, receiving = method.place, method.parse, lane.receiving

    def answer(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            if (now := nanoseconds()) > lane.pause_at and not lane.pause():
                raise _ShedError(OVERLOADED)
            receiving[context] = now
            try:
                packed = next(requests, None)
            finally:
                del receiving[context]
            if not context.time_remaining():
                raise _ShedError(_LATE)
            if packed is None:
                raise InputError("the call came without a request")
            if len(packed) < lane.large_bytes:
                response = run(parse(packed), context)
            else:
                with sharing_the_gil():
                    response = run(parse(packed), context)
            reply = response if isinstance(response, bytes) else response.SerializeToString()
        except Exception as error:
            refusal = _refusal(error, method, context)
        else:
            meter.call(place, 0, arrival.get())
            return reply
        count_refusal(meter, method, refusal, arrival.get())
        return context.abort(*refusal)

    answer.experimental_thread_pool = lane  # type: ignore[attr-defined]
    return grpc.stream_unary_rpc_method_handler(answer)


def count_refusal(meter: Meter, method: Method, refusal: Refusal, arrived: int) -> None:
    if (cause := _SHED_CAUSES.get(refusal)) is not None:
        meter.shed(method.place, cause)
    meter.call(method.place, refusal.code.value[0], arrived)


def refusing(refusal: Refusal) -> "grpc.RpcMethodHandler[Any, Any]":
    """It takes no thread, so refusals never queue."""

    def refuse(requests: Iterator[bytes], context: grpc.ServicerContext) -> NoReturn:
        context.abort(*refusal)

    refuse.experimental_thread_pool = _INLINE  # type: ignore[attr-defined]
    return grpc.stream_unary_rpc_method_handler(refuse)


def _refusal(error: Exception, method: Method, context: grpc.ServicerContext) -> Refusal:
    if isinstance(error, PalateError):
        message = str(error).encode(errors="replace")[:_MOST_MESSAGE_BYTES].decode(errors="ignore")
        if isinstance(error, InputError):
            return Refusal(StatusCode.INVALID_ARGUMENT, message)
        missing = isinstance(error, NotFoundError)
        return Refusal(StatusCode.NOT_FOUND if missing else StatusCode.UNAVAILABLE, message)
    if isinstance(error, _ShedError):
        return error.refusal
    if isinstance(error, grpc.RpcError):  # the caller has hung up
        # Its deadline reaches the server a little later than it passes for the caller.
        late = context.time_remaining() < 0.005
        return _LATE if late else Refusal(StatusCode.CANCELLED, "the call was cancelled")
    _log.error("%s failed", method.name, exc_info=error, extra={"method": method.name})
    return Refusal(StatusCode.INTERNAL, "the call failed; the server's log says why")
