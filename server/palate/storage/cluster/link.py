"""One connection to a node. redis-py opens it; its layers would double a feed's round trip."""

from collections.abc import Iterable
from typing import Any

import hiredis
from redis.connection import Connection

Command = tuple[Any, ...]
_READ_BYTES = 1 << 16


class Link:
    """After any error, close it."""

    def __init__(self, connection: Connection) -> None:
        connection.connect()  # with TLS, the password and the database
        self._socket: Any = connection._sock
        self._reader, self._buffer = hiredis.Reader(), bytearray(_READ_BYTES)
        self.close, self.unheeded = connection.disconnect, 0

    def send(self, commands: Iterable[Command]) -> None:
        self._socket.sendall(b"".join(map(hiredis.pack_command, commands)))

    def reply(self) -> Any:
        """The next, after any that nobody waits for."""
        reader = self._reader
        while True:
            while (reply := reader.gets()) is False:
                if not (size := self._socket.recv_into(self._buffer)):
                    raise ConnectionError("the connection was closed")
                reader.feed(self._buffer, 0, size)  # type: ignore[arg-type]
            if not self.unheeded:
                break
            self.unheeded -= 1
        if isinstance(reply, hiredis.ReplyError):
            raise reply
        return reply
