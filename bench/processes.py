"""Starts servers on chosen cores, and measures their CPU time and memory. Linux only."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PROBE_INTERVAL_SECONDS = 0.005
STOP_GRACE_SECONDS = 15


class Started(NamedTuple):
    pid: int
    startup_seconds: float


class Memory(NamedTuple):
    pss_bytes: int  # shared pages are divided among the processes that map them
    private_bytes: int  # pages that no other process maps, of files too
    anonymous_bytes: int  # pages that no file backs


@contextmanager
def running(
    command: Sequence[str | Path],
    ready: str | Callable[[], bool],
    cores: Collection[int] | None = None,
    environment: Mapping[str, str] | None = None,
    timeout: float = 120,
) -> Iterator[Started]:
    """Runs a command for the length of the block, then stops its whole process group.

    `ready` is a host:port that must accept a connection, or a probe that must return true.
    `environment` adds to this process's own.
    """
    if isinstance(ready, str) and accepts_connections(ready):
        raise RuntimeError(f"something already listens on {ready}")
    start = time.perf_counter()
    with pinned(cores):
        process = subprocess.Popen(
            command, env={**os.environ, **(environment or {})}, start_new_session=True
        )
    try:
        while not (accepts_connections(ready) if isinstance(ready, str) else ready()):
            if process.poll() is not None:
                raise RuntimeError(f"{command} exited with status {process.returncode}")
            if time.perf_counter() - start > timeout:
                raise TimeoutError(f"{command} was not ready after {timeout} s")
            time.sleep(PROBE_INTERVAL_SECONDS)
        yield Started(process.pid, time.perf_counter() - start)
    finally:
        _stop_group(process)


@contextmanager
def pinned(cores: Collection[int] | None) -> Iterator[None]:
    """Pins the calling thread, and with it the threads and processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores or before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def connect(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    return socket.create_connection((host.strip("[]"), int(port)), timeout=10)


def accepts_connections(address: str) -> bool:
    with suppress(OSError), connect(address):
        return True
    return False


def family(pid: int) -> list[int]:
    """The process, then all its descendants."""
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and its descendants, exited threads included."""
    return sum(cpu_seconds_by_process(pid).values())


def cpu_seconds_by_process(pid: int) -> dict[int, float]:
    """Exact, except that an exited child counts towards its parent in whole 10 ms ticks."""
    seconds = {}
    for member in family(pid):
        with suppress(OSError, psutil.NoSuchProcess):
            # The id that clock_getcpuclockid(3) gives, which Python does not wrap.
            own = time.clock_gettime(~member << 3 | 2)
            times = psutil.Process(member).cpu_times()
            seconds[member] = own + times.children_user + times.children_system
    return seconds


def pss_bytes(pid: int) -> int:
    """The memory of a process and its descendants, counting what they share once."""
    return sum(memory.pss_bytes for memory in memory_by_process(pid).values())


def memory_by_process(pid: int) -> dict[int, Memory]:
    memories = {}
    for member in family(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()[1:]
            size = {name: int(kilobytes) * 1024 for name, kilobytes, _ in map(str.split, lines)}
            private = size["Private_Clean:"] + size["Private_Dirty:"]
            memories[member] = Memory(size["Pss:"], private, size["Anonymous:"])
    return memories


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(STOP_GRACE_SECONDS)
    finally:
        # Children may outlive a leader that stopped in time.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
