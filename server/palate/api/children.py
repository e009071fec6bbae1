"""The supervisor's hold on one process, and on its replacements."""

import logging
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from palate.errors import PalateError

_STEADY_SECONDS = 30  # a process that lived so long is replaced at once
_PAUSES = 0.5, 30  # the first and the longest
_log = logging.getLogger(__name__)


class Child:
    def __init__(self, role: str, place: int, data: Path, env: dict[str, str]) -> None:
        self.role, self._env = role, env
        self._command = [
            sys.executable,
            "-P",
            "-m",
            "palate.api.child",
            role,
            f"{data}",
            f"{place}",
        ]
        self._pause, self._due = 0.0, 0.0
        self._start()

    def await_ready(self, stopping: threading.Event) -> None:
        while not stopping.is_set() and not self._hear(0.1):
            if self._process.poll() is not None:
                raise PalateError(f"the {self.role} could not start; see the message above")

    def tend(self) -> bool:
        """Replace the process if it is dead, later each time it dies young. True if it was."""
        now = time.monotonic()
        if not self._due:
            if (status := self._process.poll()) is None:
                self._hear(0)
                return False
            self.finish(0)
            pause = self._pause if now - self._started < _STEADY_SECONDS else 0
            self._due, self._pause = now + pause, min(max(2 * pause, _PAUSES[0]), _PAUSES[1])
            _log.error(
                "the %s ended with status %d; replacing it in %g s", self.role, status, pause,
                extra={"child": self.role, "status": status, "pause_seconds": pause},
            )  # fmt: skip
        if now < self._due:
            return False
        try:
            self._start()
        except OSError as error:  # out of memory or of processes, perhaps
            _log.error("cannot start a %s: %s", self.role, error)
            self._due = now + _PAUSES[1]
        return not self._due

    def ask_to_stop(self) -> None:
        self.ready = False
        self._lifeline.close()

    def finish(self, seconds: float) -> None:
        self.ask_to_stop()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._process.kill()
        self._process.wait()
        self._output.close()

    def _start(self) -> None:
        self._process = process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=self._env
        )
        assert process.stdin and process.stdout
        self._lifeline, self._output = process.stdin, process.stdout
        self.ready, self._started, self._due = False, time.monotonic(), 0.0

    def _hear(self, seconds: float) -> bool:
        if not self.ready and select.select([self._output], [], [], seconds)[0]:
            self.ready = bool(self._output.readline())
            if not self.ready:
                time.sleep(seconds)  # it is exiting
        return self.ready
