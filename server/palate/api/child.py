"""A server's keeper or worker: `python -m palate.api.child ROLE DATA ADDRESS`.

It prints a line when ready, and stops when its standard input closes.
"""

import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from palate.api.roles import role_named
from palate.errors import PalateError

_KEEPER_NICENESS = 10


def main() -> None:
    role, data, address = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    # The supervisor decides the order of stopping, also when a whole process group is signalled.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(level=logging.WARNING, format=f"%(asctime)s {role}: %(message)s")
    logging.getLogger("palate").setLevel(logging.INFO)
    stopping = threading.Event()

    def stop_with_supervisor() -> None:
        os.read(0, 1)
        stopping.set()

    def on_ready() -> None:
        os.write(1, b"ready\n")

    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        if role == "keeper":
            _give_way()
        if role != "worker":
            role_named(role)(data, stopping, on_ready)
        else:
            from palate.api.worker import run_worker

            run_worker(data, address, stopping, on_ready)
    except PalateError as error:
        sys.exit(f"palate: {error}")


def _give_way() -> None:
    """On a core that it shares, the keeper runs between calls, and still gets a tenth of it."""
    os.nice(_KEEPER_NICENESS)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


if __name__ == "__main__":
    main()
