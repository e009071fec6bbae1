"""An aide's process: `python -m palate.api.insight.errands DATA CPU_SECONDS`.

It answers on the socket that is its standard input, and stops when idle or when its worker does.
"""

import logging
import os
import resource
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name

from msgspec import msgpack

from palate.api.logs import start_logging
from palate.errors import PalateError

_ERRANDS = {
    "users": "palate.api.insight.search:active_users",
    "items": "palate.api.insight.search:matching_items",
    "thumbnail": "palate.api.insight.thumbnails:thumbnail",
    "exposure": "palate.api.insight.exposure:exposure",
    "experiment": "palate.api.insight.experiments:experiment_report",
}
_IDLE_SECONDS = 60
_NICENESS = 15
_MOST_GROWTH = 2 << 30  # bytes
_NO_MEMORY = "the work needs more memory; ask for less, or use the command line"
_log = logging.getLogger("palate.api.insight.errands")


def main() -> None:
    data, cpu_seconds = Path(sys.argv[1]), int(sys.argv[2])
    start_logging("aide")
    os.nice(_NICENESS)
    with suppress(OSError):  # if memory runs out, Linux should end this and not a worker
        Path("/proc/self/oom_score_adj").write_text("1000")
    _limit_growth()
    threading.Thread(target=_stop_with, args=(os.getppid(),), daemon=True).start()
    with Connection(0) as pipe, suppress(EOFError, ConnectionError):
        while pipe.poll(_IDLE_SECONDS):
            errand, arguments = msgpack.decode(pipe.recv_bytes())
            pipe.send_bytes(b"")
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # it ends the process
            pipe.send_bytes(msgpack.encode(_outcome(errand, data, arguments)))


def _limit_growth() -> None:
    """On Linux. A container that runs out of memory may be ended whole, with its workers."""
    with suppress(OSError, ValueError):  # the second: a lower limit stands
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit = pages * resource.getpagesize() + _MOST_GROWTH
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _outcome(errand: str, data: Path, arguments: list[object]) -> tuple[str, bytes | str]:
    try:
        return "", resolve_name(_ERRANDS[errand])(data, *arguments)
    except PalateError as error:
        return type(error).__name__, str(error)
    except MemoryError:
        return "UnavailableError", _NO_MEMORY
    except Exception:
        _log.exception("the errand %s failed", errand)
        return "UnavailableError", "the work failed; the server's log says why"


def _stop_with(worker: int) -> None:
    while os.getppid() == worker:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    main()
