"""/metrics and /health over HTTP, under the same keys and certificates as calls."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import BaseServer, ThreadingTCPServer
from typing import Any, Self

from grpc import StatusCode
from prometheus_client.exposition import choose_encoder

from palate.api.access import Keyring
from palate.api.exposition import FiguresCollector
from palate.api.tls import Certificates

_MOST_CONNECTIONS = 32
_PATIENCE_SECONDS = 5
_STATUSES = {
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_log = logging.getLogger(__name__)


class Endpoint(ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(
        self,
        listener: socket.socket,
        data: Path,
        keyring: Keyring,
        certificates: Certificates | None,
        is_serving: Callable[[], bool],
    ) -> None:
        BaseServer.__init__(self, listener.getsockname(), _Handler)  # the socket is bound already
        self.socket, self.collector = listener, FiguresCollector(data)
        self.keyring, self.certificates, self.is_serving = keyring, certificates, is_serving
        self._room = threading.Semaphore(_MOST_CONNECTIONS)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(_PATIENCE_SECONDS)
            with suppress(OSError):  # the caller hung up, or failed the handshake
                if self.certificates:
                    request = self.certificates.context.wrap_socket(request, server_side=True)
                with request:
                    super().finish_request(request, client_address)
        finally:
            self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        _log.exception("a request for metrics failed")


class _Handler(BaseHTTPRequestHandler):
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
            self._send(HTTPStatus.OK, encode(server.collector), kind)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line could hold a key."""

    def _say(self, status: HTTPStatus, words: str) -> None:
        self._send(status, f"{words}\n".encode(), "text/plain; charset=utf-8")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        if status is HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
