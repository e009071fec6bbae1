"""Listening sockets, and what the HTTP servers of the metrics and of the console have in common."""

import os
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import BaseServer, ThreadingTCPServer
from typing import Any

from palate.api.addresses import host_and_port
from palate.errors import InputError

_MOST_CONNECTIONS = 64
_PATIENCE_SECONDS = 10


def listener_on(address: str, option: str) -> socket.socket:
    host, port = host_and_port(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"cannot listen on {address}: {cause}; choose another {option}") from None


def address_of(given: str, listener: socket.socket) -> str:
    """With port 0 resolved."""
    return f"{given.rpartition(':')[0]}:{listener.getsockname()[1]}"


class HttpServer(ThreadingTCPServer):
    """A thread for each connection, up to a limit."""

    daemon_threads, block_on_close = True, False

    def __init__(self, listener: socket.socket, handler: type["HttpHandler"]) -> None:
        BaseServer.__init__(self, listener.getsockname(), handler)  # the socket is bound already
        self.socket, self._room = listener, threading.Semaphore(_MOST_CONNECTIONS)

    def secured(self, connection: socket.socket) -> socket.socket:
        return connection

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(timeout=1)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(_PATIENCE_SECONDS)
            # The caller may hang up, or fail the handshake.
            with suppress(OSError), self.secured(request) as connection:
                super().finish_request(connection, client_address)
        finally:
            self._room.release()


class HttpHandler(BaseHTTPRequestHandler):
    def send(self, status: HTTPStatus, body: bytes, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": f"{len(body)}"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line is a stranger's text, and could hold a key."""
