"""Kills and bundle swaps under load. `python -m bench.faults kills|swaps DATA`.

DATA is a trained data folder, embedded or of a cluster. It gains events and bundles: use a copy.
"""

import argparse
import os
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random

import grpc
import psutil

from bench.ledger import Ledger, Readers, Writers, channel_to, known_ids
from bench.palate_server import PALATE, Served, palate_server
from bench.processes import accepts_connections, free_address, running
from palate.bundle import shelf
from palate.bundle.listing import roll_back
from palate.storage import sharing
from palate.storage.opening import open_store
from palate.v1 import data_pb2, data_pb2_grpc

_WORKERS = 2
_CALM_PAUSE = 0.2
_PATIENCE_SECONDS = 180


def await_true(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(grpc.RpcError, psutil.NoSuchProcess):
            if condition():
                return
        time.sleep(0.2)
    raise TimeoutError(f"{what} did not happen in {_PATIENCE_SECONDS} s")


def kills(data: Path, rounds: int, seed: int) -> bool:
    random, address, ledger = Random(seed), free_address(), Ledger(known_ids(data)[1])
    command = [*PALATE, "serve", f"--data={data}", f"--listen={address}", f"--workers={_WORKERS}"]
    victims: Counter[str] = Counter()

    def start() -> int:
        server.close()
        return server.enter_context(running(command, lambda: accepts_connections(address))).pid

    def is_whole() -> bool:
        """Both workers listen, and the keeper applies a deletion."""
        workers = _processes(pid, "worker")
        if sum(_listens(worker, address) for worker in workers) < _WORKERS:
            return False
        with channel_to(address) as channel:
            request = data_pb2.DeleteItemsRequest(item_ids=["no such item"])
            data_pb2_grpc.DataServiceStub(channel).DeleteItems(request, timeout=10)
        return True

    with ExitStack() as server:
        pid = start()
        with Writers([address], ledger, 4, _CALM_PAUSE, seed) as writers:
            for _ in range(rounds):
                await_true(is_whole, "the recovery")
                # At full speed, so that the kill lands inside a write.
                writers.pause, enough = 0, len(ledger.acknowledged) + random.randint(100, 600)
                await_true(lambda: len(ledger.acknowledged) > enough, "writing")  # noqa: B023
                victims[victim := random.choice(("server", "worker", "keeper"))] += 1
                if victim == "server":
                    doomed = psutil.Process(pid).children(recursive=True)
                    os.killpg(pid, signal.SIGKILL)
                else:
                    doomed = [random.choice(_processes(pid, victim))]
                    doomed[0].kill()
                writers.pause = _CALM_PAUSE
                await_true(lambda: not any(map(_is_alive, doomed)), "the death")  # noqa: B023
                if victim == "server":
                    pid = start()
            await_true(is_whole, "the recovery")
        verdict = ledger.check(data)
    print(f"{rounds} kills: {dict(victims)}")
    print(writers)
    print(f"events that were stored before their call failed: {writers.repeats:,}")
    print(verdict)
    return verdict.clean


def _processes(pid: int, role: str) -> list[psutil.Process]:
    children = filter(_is_alive, psutil.Process(pid).children())
    return [child for child in children if role in child.cmdline()]


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _listens(process: psutil.Process, address: str) -> bool:
    listening = (one for one in process.net_connections() if one.status == psutil.CONN_LISTEN)
    return any(address.endswith(f":{one.laddr.port}") for one in listening)


def swap_bundle(data: Path, server: Served, backward: bool = False) -> None:
    """Publish a copy of the current bundle as training would, or roll back. Waits for the swap."""
    store, current = open_store(data), shelf.bundle_names(data)[0]
    if backward:
        name = roll_back(data, "", store.last_position())
    else:
        with store.exclusively("train"), shelf.new_bundle(data) as folder:
            source = data / shelf.BUNDLES_FOLDER / current
            shutil.copytree(source, folder, dirs_exist_ok=True)
            (folder / "manifest.json").unlink()
            name = shelf.publish(data, folder, shelf.manifest_of(data, current).log_position)
    sharing.sync(data)
    await_true(lambda: server.status().bundle == name, "the swap")


def swaps(data: Path, rounds: int, seed: int) -> bool:
    user_ids, item_ids = known_ids(data)
    ledger = Ledger(item_ids)
    with palate_server(data, workers=_WORKERS) as server:
        with (
            Readers([server.address], user_ids, 6, 0.02, seed) as readers,
            Writers([server.address], ledger, 2, 0.05, seed) as writers,
        ):
            for number in range(rounds):
                swap_bundle(data, server, backward=number % 5 == 4)
        verdict = ledger.check(data)
    print(f"{rounds} swaps, one in five a rollback")
    print(readers, writers, verdict, sep="\n")
    return verdict.clean and not readers.failures and not writers.failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fault", choices=("kills", "swaps"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, help="default: 100 kills, or 50 swaps")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    run, rounds = (kills, 100) if arguments.fault == "kills" else (swaps, 50)
    sys.exit(not run(arguments.data, arguments.rounds or rounds, arguments.seed))


if __name__ == "__main__":
    main()
