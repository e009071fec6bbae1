"""A server's worker or background process: `python -m palate.api.child ROLE DATA PLACE`.

It prints a line when ready, and stops when its standard input closes.
"""

import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from msgspec import json

from palate.api.launch import LAUNCH_VARIABLE, Launch
from palate.api.logs import start_logging
from palate.api.scheduling import give_way
from palate.errors import PalateError

# By name, so that each process imports only what it needs.
_BACKGROUND = {
    "keeper": "palate.state.keeper:run_keeper",
    "clerk": "palate.state.clerk:run_clerk",
    "intake": "palate.ingest.topics.intake:run_intake",
}
_log = logging.getLogger("palate.api.child")


def main() -> None:
    role, data, place = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    launch = json.decode(os.environ[LAUNCH_VARIABLE], type=Launch)
    # The supervisor decides the order of stopping, also when a whole process group is signalled.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    start_logging(role)
    stopping = threading.Event()

    def stop_with_supervisor() -> None:
        os.read(0, 1)
        stopping.set()

    def on_ready() -> None:
        with suppress(BrokenPipeError):  # the supervisor has died, so this process stops next
            os.write(1, b"ready\n")

    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        if role == "keeper":
            give_way()
        if role != "worker":
            resolve_name(_BACKGROUND[role])(data, stopping, on_ready)
        else:
            from palate.api.worker import run_worker

            _drained = run_worker(data, launch, place, stopping, on_ready)
            os._exit(0)
    except PalateError as error:
        _log.error("%s", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
