"""Lets each call in or refuses it, by its key and by the room in its lane."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import grpc
from grpc_health.v1 import health

from palate._ext.meters import Meter, nanoseconds
from palate.api.access import Keyring
from palate.api.handlers import OVERLOADED, STOPPING, answering, arrival, count_refusal, refusing
from palate.api.lanes import Lane
from palate.api.methods import METHODS

_HEALTH_WATCH = f"/{health.SERVICE_NAME}/Watch"
_refusing = cache(refusing)


class Gate(grpc.ServerInterceptor):
    """Runs in gRPC's polling thread, when a call's headers have come."""

    def __init__(
        self, services: Mapping[str, object], lanes: dict[str, Lane], keyring: Keyring, meter: Meter
    ) -> None:
        """`services` go by their full names."""
        self._keyring, self._meter = keyring, meter
        self._routes = {}
        for method in METHODS:
            run, lane = getattr(services[method.service], method.name), lanes[method.lane]
            self._routes[method.path] = method, lane, answering(method, run, lane, meter)

    def register(self, server: grpc.Server) -> None:
        """gRPC then queues each method apart, so a flood of one does not delay the others."""
        for method, _, handler in self._routes.values():
            server.add_registered_method_handlers(method.service, {method.name: handler})

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        path, headers = details
        if not (route := self._routes.get(path)):  # reflection, or a method that does not exist
            refusal = self._keyring.refusal(headers, "nothing" if path == _HEALTH_WATCH else "any")
            return _refusing(refusal) if refusal else continuation(details)
        method, lane, handler = route
        now = nanoseconds()
        if not (refusal := self._keyring.refusal(headers, method.need)):
            if not lane.closed and lane.admits(now):
                arrival.set(now)
                return handler
            refusal = STOPPING if lane.closed else OVERLOADED
        count_refusal(self._meter, method, refusal, now)
        return _refusing(refusal)
