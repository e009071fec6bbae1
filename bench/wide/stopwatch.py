"""The wall time and the peak memory of a command, with all the processes that it starts."""

import os
import re
import select
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

from bench.processes import pss_bytes, running

Command = Sequence[str | Path]

_GLANCE_SECONDS = 0.004
_TREE_SECONDS = 0.5  # between readings of the whole tree, which cost milliseconds
_REPEATS_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def to_end(command: Command) -> Cost:
    with TemporaryFile() as output:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=output, stderr=output) as process:
            peak, read_tree, ended = 0, start, os.pidfd_open(process.pid)
            while not select.select([ended], [], [], _GLANCE_SECONDS)[0]:
                peak = max(peak, _own_peak(process.pid))
                if time.perf_counter() - read_tree > _TREE_SECONDS:
                    with suppress(psutil.NoSuchProcess):
                        peak, read_tree = max(peak, pss_bytes(process.pid)), time.perf_counter()
            seconds = time.perf_counter() - start
            os.close(ended)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read().decode()}")
    return Cost(seconds, peak)


def best_of_several(command: Command) -> Cost:
    """For a short command that changes nothing."""
    costs = [to_end(command)]
    while sum(cost.seconds for cost in costs) < _REPEATS_SECONDS:
        costs.append(to_end(command))
    return min(costs)


@contextmanager
def until_ready(command: Command, ready: str | Callable[[], bool]) -> Iterator[Cost]:
    """A server, which then runs for the length of the block."""
    with running(command, ready, timeout=600) as (pid, seconds):
        yield Cost(seconds, max(_own_peak(pid), pss_bytes(pid)))


def _own_peak(pid: int) -> int:
    """Not from wait4, which counts what the parent held when it forked."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0
