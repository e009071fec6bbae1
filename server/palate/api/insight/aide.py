"""A worker's hold on a process that does its slow errands, at a low priority."""

import subprocess
import sys
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from msgspec import msgpack

from palate import errors
from palate.errors import UnavailableError

_WAIT_SECONDS = 20


class AideStoppedError(UnavailableError):
    pass


class Aide:
    """It starts when asked for something, and leaves when idle. Threads take turns."""

    def __init__(self, data: Path, cpu_seconds: int) -> None:
        self._arguments, self._cpu_seconds = [f"{data}", f"{cpu_seconds}"], cpu_seconds
        self._pipe: Connection | None = None
        self._turn = threading.Lock()

    def ask(self, errand: str, *arguments: object) -> bytes:
        """See `errands` for the names."""
        if not self._turn.acquire(timeout=_WAIT_SECONDS):
            raise UnavailableError("the server is busy with other look-ups; try again")
        try:
            error, answer = self._exchange(msgpack.encode((errand, arguments)))
        finally:
            self._turn.release()
        if error:
            raise getattr(errors, error, UnavailableError)(answer)
        return answer

    def _exchange(self, question: bytes) -> Any:
        for _ in range(2):
            pipe, taken = self._pipe or self._start(), False
            try:
                pipe.send_bytes(question)
                taken = pipe.recv_bytes() == b""  # if not, it had just left
                return msgpack.decode(pipe.recv_bytes())
            except (EOFError, OSError):
                pipe.close()
                self._pipe = None
            if taken:
                raise AideStoppedError(
                    f"the work crashed, ran out of memory or needed over {self._cpu_seconds} s of "
                    "CPU; ask for less, or use the command line"
                )
        raise UnavailableError("a process for the work cannot start; the server's log says why")

    def _start(self) -> Connection:
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "palate.api.insight.errands", *self._arguments]
            process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)
        threading.Thread(target=process.wait, daemon=True).start()
        return self._pipe
