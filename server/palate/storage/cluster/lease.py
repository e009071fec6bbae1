"""Turns, taken through Valkey. One can lapse, so nothing's correctness may rest on it alone."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from palate.errors import UnavailableError
from palate.storage.cluster.layout import LEASE
from palate.storage.cluster.valkey import Valkey

_HOLD = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then redis.call('DEL', KEYS[1])
else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return 1
"""


class Lease:
    def __init__(self, valkey: Valkey, name: str, seconds: int) -> None:
        self._valkey, self._name, self._seconds = valkey, LEASE + name.encode(), seconds
        self._token, self.is_held = os.urandom(16), False

    def take(self) -> bool:
        """Or prolong it."""
        self.is_held = self._hold(self._seconds)
        return self.is_held

    def seize(self) -> None:
        """From whoever has it."""
        key = self._valkey.key(self._name)
        self._valkey.one("SET", key, self._token, "EX", self._seconds)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """After `take`. It is prolonged until the block ends, and then given up."""
        ended = threading.Event()

        def prolong() -> None:
            while not ended.wait(self._seconds / 4):
                with suppress(UnavailableError):
                    self.take()

        (thread := threading.Thread(target=prolong, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            with suppress(UnavailableError):
                self._hold(0)

    def _hold(self, seconds: int) -> bool:
        key = self._valkey.key(self._name)
        return bool(self._valkey.one("EVAL", _HOLD, 1, key, self._token, 1000 * seconds))
