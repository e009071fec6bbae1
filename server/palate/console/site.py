"""The console's HTTP server: the page's files, and /api/METHOD for its calls."""

from collections.abc import Collection
from http import HTTPStatus
from pathlib import Path

import grpc

from palate.api.addresses import host_and_port, is_loopback
from palate.api.listening import HttpHandler, HttpServer, address_of, listener_on
from palate.console.origins import HEADERS, objection
from palate.console.relay import Relay, Reply, demands_keys, refusal
from palate.errors import InputError

_KINDS = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_MOST_BODY_BYTES = 1 << 20


class Site(HttpServer):
    def __init__(self, listen: str, channel: grpc.Channel, names: Collection[str] = ()) -> None:
        """Further names are for a proxy or a network, and so count as exposure too."""
        host, _ = host_and_port(listen)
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
        super().__init__(listener_on(listen, "address"), _Handler)
        self.url = f"http://{address_of(listen, self.socket)}"


class _Handler(HttpHandler):
    server: Site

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
        headers = HEADERS | {"Content-Type": f"{reply.kind}; charset=utf-8"}
        self.send(reply.status, reply.body, headers)
