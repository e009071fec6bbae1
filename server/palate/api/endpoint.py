"""/metrics and /health over HTTP, under the same keys and certificates as calls."""

import logging
import socket
import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

from grpc import StatusCode
from prometheus_client.exposition import choose_encoder

from palate.api.access import Keyring
from palate.api.exposition import FiguresCollector
from palate.api.listening import HttpHandler, HttpServer
from palate.api.tls import Certificates

_STATUSES = {
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_log = logging.getLogger(__name__)


class Endpoint(HttpServer):
    def __init__(
        self,
        listener: socket.socket,
        data: Path,
        keyring: Keyring,
        certificates: Certificates | None,
        is_serving: Callable[[], bool],
    ) -> None:
        super().__init__(listener, _Handler)
        self.collector = FiguresCollector(data)
        self.keyring, self.certificates, self.is_serving = keyring, certificates, is_serving

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()

    def secured(self, connection: socket.socket) -> socket.socket:
        tls = self.certificates
        return tls.context.wrap_socket(connection, server_side=True) if tls else connection

    def handle_error(self, request: Any, client_address: Any) -> None:
        _log.exception("a request for metrics failed")


class _Handler(HttpHandler):
    server: Endpoint

    def do_GET(self) -> None:
        server, path = self.server, self.path.partition("?")[0]
        headers = (("authorization", self.headers.get("Authorization", "")),)
        mutual = server.certificates and server.certificates.mutual
        if path == "/health":
            if server.is_serving():
                self._say(HTTPStatus.OK, "SERVING")
            else:
                self._say(HTTPStatus.SERVICE_UNAVAILABLE, "NOT_SERVING")
        elif path != "/metrics":
            self._say(HTTPStatus.NOT_FOUND, "there are only /metrics and /health")
        elif mutual and not self.connection.getpeercert():
            self._say(HTTPStatus.FORBIDDEN, "this server needs a client certificate")
        elif refusal := server.keyring.refusal(headers, "admin"):
            self._say(_STATUSES[refusal.code], refusal.message)
        else:
            encode, kind = choose_encoder(self.headers.get("Accept", ""))
            self.send(HTTPStatus.OK, encode(server.collector), {"Content-Type": kind})

    def _say(self, status: HTTPStatus, words: str) -> None:
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        if status is HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        self.send(status, f"{words}\n".encode(), headers)
