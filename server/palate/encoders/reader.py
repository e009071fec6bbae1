"""An encoder in a process of its own, where a file that crashes a decoder harms nothing else."""

import subprocess
import sys
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from palate.errors import PalateError, UnavailableError
from palate.records import Halves, Modality

Reading = Halves | str  # an embedding, or why there is none
CPU_SECONDS = 60  # for one file
_PAUSES = (0.1, 1, 5, 20, 0)  # seconds, after each start that fails
STOPPED = (
    f"its decoder crashed, or needed over {CPU_SECONDS} s of CPU; save it again in a common format"
)


class Reader:
    """One caller at a time, but any thread may close it."""

    def __init__(self, modality: Modality, folder: Path, threads: int) -> None:
        self._arguments = [modality, str(folder), str(threads)]
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._starting, self._closed = threading.Lock(), threading.Event()

    def start(self) -> Connection:
        """Returns once the model is loaded."""
        with self._starting:
            if self._closed.is_set():
                raise UnavailableError("the encoder has stopped")
            if self._child:
                return self._child[1]
            ours, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-P", "-m", "palate.encoders.reading", *self._arguments]
                # In a group of its own, so that Ctrl-C is for this process to act on.
                self._child = (
                    subprocess.Popen(command, stdin=theirs.fileno(), process_group=0),
                    ours,
                )
        if complaint := ours.recv():
            self._stop()
            raise PalateError(complaint)
        return ours

    def read(self, sources: list[str]) -> list[Reading]:
        """Texts, or the paths of files. A process can die of other causes, so each has 2 tries."""
        for _ in range(2):
            pipe = self._started()
            try:
                pipe.send(sources)
                return pipe.recv()
            except (EOFError, ConnectionError):
                self._stop()
            if len(sources) > 1:
                return [reading for source in sources for reading in self.read([source])]
        self._started()  # not the file's fault if it is this that was stopped
        return [STOPPED]

    def _started(self) -> Connection:
        for pause in _PAUSES:
            try:
                return self.start()
            except (EOFError, OSError):
                self._stop()
                self._closed.wait(pause)
        raise UnavailableError("the encoder's process keeps stopping; check the free memory")

    def close(self) -> None:
        self._closed.set()
        self._stop()

    def _stop(self) -> None:
        with self._starting:
            if self._child:
                self._child[0].kill()
                self._child[0].wait()
                self._child = None
