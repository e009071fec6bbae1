"""Just enough HTTP/2 to make unary gRPC calls in plain text, without threads.

grpcio's client costs about as much CPU per call as its server, and its threads add latency, so a
load test through it would partly measure the client.
"""

import re
import socket
import struct
from collections import deque
from contextlib import suppress

from bench.processes import connect

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
SETTING_HEADER_TABLE, SETTING_INITIAL_WINDOW = 1, 4
FIRST_WINDOW = 65_535
WIDE_WINDOW = 1 << 30
MAX_REQUEST_BYTES = 16_384 - 5  # one frame, less gRPC's prefix
# How a call ended, besides gRPC's own codes.
OK, FAILED, RESET = 0, -1, -2

_FRAME_HEAD = struct.Struct(">IBI")  # length and type, flags, stream
_STATUS = re.compile(rb"grpc-status(?:\x01(\d)|\x02(\d\d))")


class Connection:
    """Calls one method. A call succeeded if it ended with a message, which is left unparsed.

    A failed unary call has no message, unless its handler sets a code and still returns one.
    With `statuses`, the server may not compress headers, so a failure's code can be read.
    """

    def __init__(self, address: str, method: str, statuses: bool = False) -> None:
        self._socket = connect(address)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._headers, self._later_headers = _header_blocks(address, method)
        self._next_stream = 1
        self._send_window = FIRST_WINDOW
        self._received_bytes = 0
        self._unread = b""
        self._unsent = bytearray(PREFACE)
        self._held_back: deque[tuple[bytes, float]] = deque()
        self._start_times: dict[int, float] = {}
        self._answered: set[int] = set()

        self._unsent += _frame(
            SETTINGS, 0, 0, struct.pack(">HI", SETTING_INITIAL_WINDOW, WIDE_WINDOW)
        )
        if statuses:
            self._unsent += _frame(SETTINGS, 0, 0, struct.pack(">HI", SETTING_HEADER_TABLE, 0))
        self._unsent += _frame(WINDOW_UPDATE, 0, 0, WIDE_WINDOW.to_bytes(4))
        self._flush()
        self.receive()  # the server's settings, so that no call is timed through the handshake
        # A server that stops reading must not stall the schedule of an open loop.
        self._socket.setblocking(False)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def call(self, request: bytes, start_time: float) -> None:
        self._held_back.append((request, start_time))
        self._flush()

    def receive(self) -> list[tuple[float, int]]:
        """Reads once. Returns the start time and the status of each call that ended."""
        arrived = self._socket.recv(1 << 16)
        if not arrived:
            raise ConnectionError("the server closed the connection")
        data = self._unread + arrived
        ended = []
        at = 0
        while at + _FRAME_HEAD.size <= len(data):
            length_and_kind, flags, stream = _FRAME_HEAD.unpack_from(data, at)
            length, kind = divmod(length_and_kind, 256)
            body = at + _FRAME_HEAD.size
            if body + length > len(data):
                break
            at = body + length
            if kind == DATA:
                self._answered.add(stream)
                self._received_bytes += length
            elif kind == RST_STREAM or (kind == HEADERS and flags & END_STREAM):
                if stream in self._start_times:
                    succeeded = kind == HEADERS and stream in self._answered
                    status = OK if succeeded else _failure(kind, data[body:at])
                    ended.append((self._start_times.pop(stream), status))
                    self._answered.discard(stream)
            elif stream == 0:
                self._control(kind, flags, data[body:at])
        self._unread = data[at:]
        if self._received_bytes > WIDE_WINDOW // 2:
            self._unsent += _frame(WINDOW_UPDATE, 0, 0, self._received_bytes.to_bytes(4))
            self._received_bytes = 0
        self._flush()
        return ended

    def _control(self, kind: int, flags: int, body: bytes) -> None:
        if kind == WINDOW_UPDATE:
            self._send_window += int.from_bytes(body)
        elif kind in (SETTINGS, PING) and not flags & ACK:
            self._unsent += _frame(kind, ACK, 0, body if kind == PING else b"")
        elif kind == GOAWAY:
            raise ConnectionError(f"the server is going away: {body[8:].decode(errors='replace')}")

    def _flush(self) -> None:
        while self._held_back and len(self._held_back[0][0]) + 5 <= self._send_window:
            request, start_time = self._held_back.popleft()
            message = b"\0" + len(request).to_bytes(4) + request
            self._unsent += _frame(HEADERS, END_HEADERS, self._next_stream, self._headers)
            self._unsent += _frame(DATA, END_STREAM, self._next_stream, message)
            self._headers = self._later_headers
            self._send_window -= len(message)
            self._start_times[self._next_stream] = start_time
            self._next_stream += 2
        if self._unsent:
            with suppress(BlockingIOError):
                del self._unsent[: self._socket.send(self._unsent)]


def _failure(kind: int, body: bytes) -> int:
    if kind == RST_STREAM:
        return RESET
    found = _STATUS.search(body)
    return int(found[1] or found[2]) if found else FAILED


def _frame(kind: int, flags: int, stream: int, body: bytes) -> bytes:
    return _FRAME_HEAD.pack(len(body) << 8 | kind, flags, stream) + body


def _header_blocks(address: str, method: str) -> tuple[bytes, bytes]:
    """HPACK for the first call, which fills the server's table, and for those that refer to it."""
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": method,
        ":authority": address,
        "content-type": "application/grpc",
        "te": "trailers",
    }
    first = b"".join(b"\x40" + _literal(name) + _literal(value) for name, value in headers.items())
    newest_entry = 0x80 | 62
    return first, bytes(newest_entry + age for age in reversed(range(len(headers))))


def _literal(text: str) -> bytes:
    encoded = text.encode()
    if len(encoded) > 126:
        raise ValueError(f"{text} is longer than 126 bytes")
    return bytes([len(encoded)]) + encoded
