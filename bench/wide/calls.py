"""Times every RPC through the Python client, beside an empty call that carries the same bytes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.palate_server import palate_server
from bench.processes import cpu_seconds, family, free_address, pss_bytes, running
from bench.wide.calls_cases import EXPERIMENT, Call, Caller, Case, cases
from bench.wide.calls_floor import Floor, floor_request
from bench.wide.inputs import INPUTS, copy_of, trained_folder
from bench.wide.table import Row, duration
from palate.config import SETTINGS_FILE
from palate.evaluation.experiments import lifecycle

_CASE_SECONDS, _FLOOR_SECONDS = 0.2, 0.05
_LEAST_CALLS = 3
_QUIET_SECONDS, _QUIET_SHARE = 0.3, 0.1  # longer than the keeper's rest; of a core
_LONGEST_WAIT_SECONDS = 2


def measure(folder: Path, inputs: Iterable[str], wanted: Callable[[str], bool]) -> Iterator[Row]:
    for name in inputs:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory(dir=folder)))
            data = copy_of(trained_folder(folder, name), scratch / "data")
            with (data / SETTINGS_FILE).open("a") as settings:
                settings.write("[feeds.other]\n")
            address = free_address()
            command = [sys.executable, "-m", "bench.wide.calls_floor", address, f"{scratch}/db"]
            stack.enter_context(running(command, address))
            floor = stack.enter_context(closing(Floor(address)))
            server = stack.enter_context(palate_server(data))
            client = stack.enter_context(Caller(server.address))
            server.settle()
            for case in cases(client, INPUTS[name]):
                if not wanted(case.what):
                    continue
                if case.what == "GetExperimentReport":
                    _run_experiment(data, client, name)
                yield _row(case, name, client, server.pid, floor)


def _row(case: Case, name: str, client: Caller, pid: int, floor: Floor) -> Row:
    for member in family(pid):
        Path(f"/proc/{member}/clear_refs").write_text("5")  # starts its peak again
    before = cpu_seconds(pid)
    times = _times(case.prepare, _CASE_SECONDS, case.most_calls)
    cpu = (_cpu_once_quiet(pid) if case.durable else cpu_seconds(pid)) - before
    print(f"{duration(cpu / len(times)):>8} of server CPU | ", end="", file=sys.stderr)
    request, response = client.exchange
    send = partial(
        floor.method(case.durable), floor_request(request.SerializeToString(), response.ByteSize())
    )
    least = median(_times(lambda: send, _FLOOR_SECONDS, 200))
    floor_name = "empty call + commit" if case.durable else "empty call"
    return Row(case.what, name, median(times), _peak_bytes(pid), floor_name, least)


def _times(prepare: Callable[[], Call], seconds: float, most_calls: int) -> list[float]:
    times: list[float] = []
    while len(times) < most_calls and (len(times) < _LEAST_CALLS or sum(times) < seconds):
        call, start = prepare(), time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def _cpu_once_quiet(pid: int) -> float:
    """So that the keeper's share of a write is charged to it, and does not slow the next."""
    deadline, spent = time.monotonic() + _LONGEST_WAIT_SECONDS, cpu_seconds(pid)
    while time.monotonic() < deadline:
        time.sleep(_QUIET_SECONDS)
        earlier, spent = spent, cpu_seconds(pid)
        if spent - earlier < _QUIET_SECONDS * _QUIET_SHARE:
            break
    return spent


def _peak_bytes(pid: int) -> int:
    """What the processes hold now, with shared pages counted once, and what each has given back."""
    given_back = 0
    for member in family(pid):
        lines = Path(f"/proc/{member}/status").read_text().splitlines()
        sizes = {line.split()[0]: int(line.split()[1]) for line in lines if line.startswith("Vm")}
        given_back += 1024 * (sizes.get("VmHWM:", 0) - sizes.get("VmRSS:", 0))
    return pss_bytes(pid) + given_back


def _run_experiment(data: Path, client: Caller, name: str) -> None:
    """On a feed that no other case asks for."""
    lifecycle.start(data, EXPERIMENT, feeds=["other", "home"])
    while not client.get_status().experiments:
        time.sleep(0.05)
    for user_id in map(INPUTS[name].user_id, range(200)):
        client.get_feed(user_id, feed="other")
