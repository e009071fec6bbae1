"""The console's HTTP server: the page's files, and /api/METHOD for its calls."""

import socket
import threading
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

import grpc

from palate.api.access import host_and_port, is_loopback
from palate.console.origins import HEADERS, objection
from palate.console.relay import Relay, Reply, demands_keys, refusal
from palate.errors import InputError

_KINDS = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_MOST_CONNECTIONS = 64
_MOST_BODY_BYTES = 1 << 20


class Site(ThreadingTCPServer):
    daemon_threads, block_on_close, allow_reuse_address = True, False, True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, listen: str, channel: grpc.Channel, names: Collection[str] = ()) -> None:
        """Further names are for a proxy or a network, and so count as exposure too."""
        host, port = host_and_port(listen)
        self.exposed = bool(names) or not is_loopback(listen)
        if self.exposed and not demands_keys(channel):
            raise InputError(
                "anyone who reaches the console could read every user's history; "
                "make a key with `palate key add NAME --scope admin`, "
                "or listen on 127.0.0.1 with no --host"
            )
        self.relay, self.names = Relay(channel, self.exposed), {*map(str.lower, (host, *names))}
        self.files = {
            f"/{path.name}": Reply(HTTPStatus.OK, path.read_bytes(), _KINDS[path.suffix])
            for path in Path(__file__).with_name("web").iterdir()
            if path.suffix in _KINDS
        }
        self.files["/"] = self.files["/index.html"]
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(
                f"the console cannot listen on {listen}: {error.strerror}; choose another address"
            ) from None
        self.url = f"http://{listen.rpartition(':')[0]}:{self.server_address[1]}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(timeout=1)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):  # the browser hung up
            try:
                super().finish_request(request, client_address)
            finally:
                self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: Site
    timeout = 10

    def do_GET(self) -> None:
        if words := objection(self.headers, self.server.names):
            self._send(Reply(HTTPStatus.FORBIDDEN, words.encode(), "text/plain"))
        else:
            missing = Reply(HTTPStatus.NOT_FOUND, b"there is no such page", "text/plain")
            self._send(self.server.files.get(self.path.partition("?")[0], missing))

    def do_POST(self) -> None:
        self._send(self._answer())

    def _answer(self) -> Reply:
        headers, length = self.headers, self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _MOST_BODY_BYTES):
            return refusal(HTTPStatus.BAD_REQUEST, "send a body of at most 1 MiB, with its length")
        body = self.rfile.read(int(length))
        if words := objection(headers, self.server.names):
            return refusal(HTTPStatus.FORBIDDEN, words)
        # No form can send this type, and another site's script would have to ask first.
        if headers.get_content_type() != "application/json":
            return refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
        name, key = self.path.removeprefix("/api/"), headers.get("Authorization", "")
        return self.server.relay.call(name, body, key)

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        own = {"Content-Type": f"{reply.kind}; charset=utf-8", "Content-Length": len(reply.body)}
        for name, value in (HEADERS | own).items():
            self.send_header(name, f"{value}")
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line is a stranger's text."""
