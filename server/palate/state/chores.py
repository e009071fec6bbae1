"""A heavy chore in a child process, which has the keeper's low priority and ends with it."""

import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

_log = logging.getLogger(__name__)


class Chore:
    def __init__(self, name: str, data: Path, options: list[str], threads: int = 1) -> None:
        self._name, self._stopped = name, False
        counts = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        self._process = subprocess.Popen(
            [sys.executable, "-Pu", "-m", "palate.cli.scheduled", name, data.absolute(), *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | counts,
            errors="replace",
        )
        _log.info("scheduled %s: started", name)
        self._reader = threading.Thread(target=self._report, daemon=True)
        self._reader.start()

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    def stop(self) -> None:
        """Every chore is safe to kill."""
        self._stopped = True
        self._process.kill()
        self._process.wait()

    def _report(self) -> None:
        with self._process as process:
            assert process.stdout
            last = ""
            for line in filter(None, map(str.strip, process.stdout)):
                _log.info("scheduled %s: %s", self._name, last := line)
            status = process.wait()  # before its standard input closes, which would end it
        if status and not self._stopped:
            cause = last if status > 0 else f"it was killed by signal {-status}"
            _log.error("scheduled %s failed, and will be tried again: %s", self._name, cause)
