"""gRPC's standard services, health and reflection. grpcio's own server answers their streams."""

from collections.abc import Callable, Collection
from typing import Any, NoReturn

import grpc
from google.protobuf import descriptor_pool
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection

from palate.api.access import Keyring
from palate.errors import NotFoundError

_HEALTH_WATCH = f"/{health.SERVICE_NAME}/Watch"


class Health(health.HealthServicer):  # type: ignore[misc]
    def __init__(self, services: Collection[str]) -> None:
        super().__init__()
        self._names = {"", *services}
        for name in services:
            self.set(name, health_pb2.HealthCheckResponse.SERVING)

    def Check(self, request: Any, call: object) -> Any:
        if request.service not in self._names:
            raise NotFoundError("there is no such service")
        return super().Check(request, call)

    def List(self, request: object, call: object) -> Any:
        """Newer versions of the library declare this method, and do not answer it."""
        ask = health_pb2.HealthCheckRequest
        statuses = {name: self.Check(ask(service=name), call) for name in self._names}
        return health_pb2.HealthListResponse(statuses=statuses)


class StreamGuard(grpc.ServerInterceptor):
    """Reflection needs a key, and so does learning that a method does not exist."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        path, headers = details
        refusal = self._keyring.refusal(headers, "nothing" if path == _HEALTH_WATCH else "any")
        if not refusal:
            return continuation(details)

        def refuse(requests: object, context: grpc.ServicerContext) -> NoReturn:
            context.abort(*refusal)

        return grpc.stream_unary_rpc_method_handler(refuse)


def add_streams(server: grpc.Server, checks: Health, services: Collection[str]) -> None:
    watch = grpc.unary_stream_rpc_method_handler(
        checks.Watch,
        health_pb2.HealthCheckRequest.FromString,
        health_pb2.HealthCheckResponse.SerializeToString,
    )
    server.add_registered_method_handlers(health.SERVICE_NAME, {"Watch": watch})
    reflection.enable_server_reflection([*services, reflection.SERVICE_NAME], server, _Symbols())


class _Symbols:
    """Protobuf's own pool finds no method by its name, which is how ghz asks."""

    def __init__(self) -> None:
        self._pool = descriptor_pool.Default()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def FindFileContainingSymbol(self, symbol: str) -> Any:
        try:
            return self._pool.FindFileContainingSymbol(symbol)
        except KeyError:
            return self._pool.FindMethodByName(symbol).containing_service.file
