"""A call from start to end: check its key, queue it, read it, answer it, count it."""

import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import grpc

from palate._ext.meters import Meter, nanoseconds
from palate.api import refusals
from palate.api.access import Headers, Keyring, Refusal
from palate.api.lanes import Lane
from palate.api.methods import METHODS
from palate.api.transport import Call, Inbox

_LARGE_QUICK_BYTES, _LARGE_BYTES = 64 << 10, 4 << 10  # such a request may take milliseconds
# New calls that come into view at a time. Quick ones do so only between the answers to others.
_EXPECTED_QUICK, _EXPECTED = 256, 64
_EARLY_SECONDS = 0.005  # by which a caller may give up before its deadline passes here
_SWITCH_SECONDS = sys.getswitchinterval(), 50e-6  # usually, and beside a large call
_large_calls: list[None] = []


class Gate:
    """For one lane. A quick call is answered by the thread that took it in, with no hand-over."""

    def __init__(
        self,
        server: grpc.Server,
        lane: Lane,
        services: Mapping[str, object],
        keyring: Keyring,
        meter: Meter,
    ) -> None:
        """`services` go by their full names. Their methods return a message, or its bytes."""
        self.lane, self._keyring, self._meter = lane, keyring, meter
        self._runs = {
            method: getattr(services[method.service], method.name)
            for method in METHODS
            if method.lane == lane.name
        }
        self._inbox = Inbox(server, self._runs)
        self._pool = ThreadPoolExecutor(lane.kind.room, lane.name)

    def open(self, remote_store: bool) -> None:
        """Quick calls that wait for a store get a thread each, and one more is left to shed."""
        kind = self.lane.kind
        self._inbox.open(_EXPECTED_QUICK if kind.quick else _EXPECTED)
        for _ in range(kind.room + 1 if kind.quick and remote_store else 1):
            arguments = self._arrived, self._read
            threading.Thread(target=self._inbox.deliver, args=arguments, daemon=True).start()

    def _arrived(self, call: Call, headers: Headers) -> None:
        if refusal := self._keyring.refusal(headers, call.method.need):
            self._refuse(call, refusal)
        elif self.lane.closed:
            self._refuse(call, refusals.STOPPING)
        else:
            if not self.lane.kind.quick:
                call.watch()
            for shed in self.lane.enter(call):
                self._refuse(shed, refusals.OVERLOADED)
            self._read_next(0)

    def _read_next(self, ended: int) -> None:
        while call := self.lane.take(ended):
            if call.time_remaining() and not call.cancelled:
                self.lane.reading[call] = nanoseconds()
                call.read()
                return
            self._drop(call)
            ended = 1

    def _read(self, call: Call, packed: bytes | None) -> None:
        del self.lane.reading[call]
        size, quick = len(packed or b""), self.lane.kind.quick
        if quick and size < _LARGE_QUICK_BYTES:
            self._answer(call, packed)
        else:
            self._pool.submit(self._answer_beside_feeds, call, packed, size >= _LARGE_BYTES)

    def _answer_beside_feeds(self, call: Call, packed: bytes | None, large: bool) -> None:
        with _sharing_the_gil() if large else nullcontext():
            self._answer(call, packed)

    def _answer(self, call: Call, packed: bytes | None) -> None:
        method = call.method
        try:
            if packed is None or not call.time_remaining():
                return self._drop(call)
            response = self._runs[method](method.parse(packed), call)
            reply = response if isinstance(response, bytes) else response.SerializeToString()
        except Exception as error:
            self._refuse(call, refusals.refusal_for(error, method.name))
        else:
            self._meter.call(method.place, 0, call.arrived)
            call.reply(reply)
        finally:
            self._read_next(1)

    def _drop(self, call: Call) -> None:
        late = call.time_remaining() < _EARLY_SECONDS
        self._refuse(call, refusals.LATE if late else refusals.ABANDONED)

    def _refuse(self, call: Call, refusal: Refusal) -> None:
        if (cause := refusals.SHED_CAUSES.get(refusal)) is not None:
            self._meter.shed(call.method.place, cause)
        self._meter.call(call.method.place, refusal.code.value[0], call.arrived)
        call.refuse(refusal)


@contextmanager
def _sharing_the_gil() -> Iterator[None]:
    """For a large call. A feed takes the GIL some fifteen times, and would wait 5 ms for each."""
    _large_calls.append(None)
    sys.setswitchinterval(_SWITCH_SECONDS[True])
    try:
        yield
    finally:
        _large_calls.pop()
        sys.setswitchinterval(_SWITCH_SECONDS[bool(_large_calls)])
