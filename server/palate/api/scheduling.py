"""How a server's processes ask Linux to share a core."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

_KEEPER_NICENESS = 10
_PACING_SECONDS = 0.05
_BUSY, _CALM = 0.9, 0.8  # shares of a core


def give_way() -> None:
    """On a core that it shares, the keeper runs between calls, and still gets a tenth of it."""
    os.nice(_KEEPER_NICENESS)
    _take_turns(True, [0])


def keep_pace() -> None:
    """While a worker fills its core, gRPC's threads wait their turn to read new calls.

    They would interrupt a feed for each one, which then has to wait all the same. An idler
    worker does not ask for this, as its calls would wait behind other programs too.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        return  # a policy that the operator chose stays
    busy = False
    while True:
        start, used = time.monotonic(), time.process_time()
        time.sleep(_PACING_SECONDS)
        share = (time.process_time() - used) / (time.monotonic() - start)
        if busy != (share > (_CALM if busy else _BUSY)):
            busy = not busy
            _take_turns(busy, [int(task.name) for task in Path("/proc/self/task").glob("*")])


def _take_turns(patiently: bool, threads: list[int]) -> None:
    if sys.platform == "linux":
        policy = os.SCHED_BATCH if patiently else os.SCHED_OTHER
        for thread in threads:
            with suppress(OSError):  # it has ended, or a sandbox forbids this
                os.sched_setscheduler(thread, policy, os.sched_param(0))
