"""What both clients share: their settings, and connections that are used in turn."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from itertools import cycle
from threading import Lock
from types import ModuleType
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from palate_client.batches import MAX_REQUEST_BYTES
from palate_client.security import headers_of, require_loopback
from palate_client.v1 import admin_pb2, data_pb2, feed_pb2

Method = TypeVar("Method", bound=Callable[..., Any])
Senders = dict[str, Callable[..., Any]]  # by the name of the request's type

_SERVICES = [
    service
    for module in (admin_pb2, data_pb2, feed_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
]
_OPTIONS: dict[str, int | str] = {
    # Every call can be repeated: events carry ids, and the other writes set a state.
    "grpc.service_config": files(__package__).joinpath("service_config.json").read_text(),
    # By default, gRPC does not retry a request above 256 KiB.
    "grpc.per_rpc_retry_buffer_size": 2 * MAX_REQUEST_BYTES,
    # By default, it waits from one second to two minutes to reconnect, and so misses the retries.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # By default, it refuses a reply above 4 MiB, as the marks of a large write can be.
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    # By default, channels share one connection, and so one of the server's workers.
    "grpc.use_local_subchannel_pool": 1,
}


class BaseClient:
    _grpc: ModuleType  # grpc or grpc.aio

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        key: str | None = None,
        timeout: float = 10.0,
        connections: int = 4,
        credentials: grpc.ChannelCredentials | None = None,
        key_without_tls: bool = False,
        options: Mapping[str, int | str] | None = None,
    ) -> None:
        """`timeout` is in seconds, for a request with its retries. `options` are gRPC's."""
        if connections < 1:
            raise ValueError(f"connections is {connections}; give 1 or more")
        if key is not None and credentials is None and not key_without_tls:
            require_loopback(address)
        self._address, self._timeout, self._credentials = address, timeout, credentials
        self._connections, self._headers = connections, headers_of(key)
        self._options = list({**_OPTIONS, **(options or {})}.items())
        self._channels: list[Any] = []
        self._turns: Iterator[Senders] | None = None
        self._closed = False
        self._lock = Lock()

    def _send(self, request: Message, timeout: float | None) -> Any:
        """The response or, under asyncio, something to await for it."""
        with self._lock:
            if self._closed:
                raise ValueError("the client is closed; make a new one")
            # Not before the first call, as an asyncio channel belongs to the loop that opens it.
            if self._turns is None:
                self._channels = [self._open_channel() for _ in range(self._connections)]
                self._turns = cycle([_senders(channel) for channel in self._channels])
            send = next(self._turns)[request.DESCRIPTOR.name]
        timeout = self._timeout if timeout is None else timeout
        return send(request, timeout=timeout, metadata=self._headers)

    def _open_channel(self) -> Any:
        if self._credentials is None:
            return self._grpc.insecure_channel(self._address, self._options)
        return self._grpc.secure_channel(self._address, self._credentials, self._options)

    def _release_channels(self) -> list[Any]:
        with self._lock:
            self._closed = True
            return self._channels


def described_as(build: Callable[..., Any], method: Method) -> Method:
    """Gives a method the parameters and the words of its call, for help() and editors."""
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = [receiver, *inspect.signature(build).parameters.values()]
    method.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    if not method.__doc__:
        method.__name__, method.__doc__ = build.__name__, build.__doc__
    return method


def _senders(channel: Any) -> Senders:
    return {
        method.input_type.name: channel.unary_unary(
            f"/{service.full_name}/{method.name}",
            request_serializer=GetMessageClass(method.input_type).SerializeToString,
            response_deserializer=GetMessageClass(method.output_type).FromString,
        )
        for service in _SERVICES
        for method in service.methods
    }
