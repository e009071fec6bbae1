"""The cluster beside the embedded store. `python -m bench.cluster cost|restarts|rolling DATA`

DATA is a trained, embedded data folder, which is backed up and restored into a Kafka and a Valkey
on loopback. `make servers` installs those.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import grpc
import redis

from bench.faults import await_true
from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users, cost
from bench.ledger import Ledger, Readers, Writers, channel_to, known_ids
from bench.palate_server import PALATE, Served, palate_server
from bench.processes import cpu_seconds
from palate.config import SETTINGS_FILE
from palate.v1 import data_pb2, data_pb2_grpc
from tests.cluster.conftest import cluster_table
from tests.cluster.servers import HOST, Kafka, Valkey

ROUNDS = 5
_RETRIES = {
    "maxAttempts": 4,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_BALANCED = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [{"name": [{}], "retryPolicy": _RETRIES}],
}


class Cluster(NamedTuple):
    kafka: Kafka
    valkey: Valkey
    embedded: Path
    folder: Callable[[str], Path]  # for a replica


@contextmanager
def moved(data: Path, nodes: int) -> Iterator[Cluster]:
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory()))
        kafka = stack.enter_context(Kafka(root / "kafka"))
        valkey = stack.enter_context(Valkey(root / "valkey", nodes))
        table = cluster_table(kafka, valkey, root)

        def folder(name: str) -> Path:
            (root / name).mkdir()
            (root / name / SETTINGS_FILE).write_text(table)
            return root / name

        subprocess.run([*PALATE, "backup", "--data", data, root / "backup"], check=True)
        for target in root / "embedded", folder("mover"):
            started = time.monotonic()
            subprocess.run([*PALATE, "restore", "--data", target, root / "backup"], check=True)
            print(f"Restored into {target.name} in {time.monotonic() - started:.0f} s.")
        yield Cluster(kafka, valkey, root / "embedded", folder)


def costs(cluster: Cluster) -> bool:
    """Valkey shares the server's core. Kafka, which a feed does not use, has the load's."""
    for service, core in (cluster.valkey, SERVER_CORE), (cluster.kafka, LOAD_CORE):
        for process in service.processes.values():
            subprocess.run(["taskset", "-apc", str(*core), str(process.pid)], capture_output=True)
    os.sched_setaffinity(0, LOAD_CORE)
    users, valkeys = Users(cluster.embedded), [p.pid for p in cluster.valkey.processes.values()]
    with (
        palate_server(cluster.embedded, SERVER_CORE) as embedded,
        palate_server(cluster.folder("replica"), SERVER_CORE) as replica,
    ):
        embedded.settle()
        replica.settle()
        nodes = [redis.Redis(HOST, port) for port in cluster.valkey.ports]
        used = sum(node.info("memory")["used_memory_dataset"] for node in nodes)
        print(f"Valkey holds {used / len(users.ids):,.0f} bytes a user.")
        rounds = []
        for _ in range(ROUNDS + 1):
            alone = cost(embedded.address, embedded.pid, users, 1.5, CALLERS)
            before = sum(map(cpu_seconds, valkeys))
            joined = cost(replica.address, replica.pid, users, 1.5, CALLERS)
            valkey = (
                1e6 * (sum(map(cpu_seconds, valkeys)) - before) / (1.5 * joined.calls_per_second)
            )
            own, whole = alone.cpu_microseconds, joined.cpu_microseconds + valkey
            rounds.append((own, whole, valkey, whole / own))
        own, whole, valkey, ratio = map(median, zip(*rounds[1:], strict=True))
        print(f"CPU a feed: {own:.0f} µs embedded; {whole:.0f} in the cluster, of which Valkey's")
        print(f"are {valkey:.0f}. That is {ratio:.2f} times.")
        for name, server in ("embedded", embedded), ("cluster", replica):
            _time_writes(name, server, users.ids, known_ids(cluster.embedded)[1])
    return True


def _time_writes(name: str, server: Served, users: list[str], items: list[str]) -> None:
    random = Random(0)
    with channel_to(server.address) as channel:
        record = data_pb2_grpc.DataServiceStub(channel).RecordEvents
        for pages, size, calls in (1, 1, 200), (100, 20, 20), (2000, 1, 10):
            seconds = []
            for _ in range(calls):
                request = data_pb2.RecordEventsRequest()
                for user in random.choices(users, k=pages):
                    for item in random.choices(items, k=size):
                        action, key = (
                            "impression" if size > 1 else "click",
                            random.randbytes(8).hex(),
                        )
                        request.events.add(user_id=user, item_id=item, action=action, event_id=key)
                started = time.perf_counter()
                record(request)
                seconds.append(time.perf_counter() - started)
            rate, wait = pages * size / median(seconds), 1000 * median(seconds)
            print(
                f"{name}: {pages} users x {size} events a call: {wait:.1f} ms, {rate:,.0f} a second"
            )


def restarts(cluster: Cluster) -> bool:
    """Each is killed three times. The last time, Valkey also loses its files."""
    user_ids, item_ids = known_ids(cluster.embedded)
    ledger, data = Ledger(item_ids), cluster.folder("one")
    with palate_server(data) as one, palate_server(cluster.folder("two")) as two:
        addresses = [one.address, two.address]
        with (
            Readers(addresses, user_ids, 2, 0.02) as readers,
            Writers(addresses, ledger, 6, 0) as writers,
        ):

            def write_some() -> None:
                enough = len(ledger.acknowledged) + 2000
                await_true(lambda: len(ledger.acknowledged) > enough, "writing")

            for number, service in enumerate((cluster.kafka, cluster.valkey) * 3):
                write_some()
                service.kill()
                for path in service.folder.glob("*/appendonlydir/*") if number == 5 else ():
                    path.unlink()
                time.sleep(1)
                service.start()
            write_some()
        verdict = ledger.check(data)
    print(readers, writers, sep="\n")
    print(f"events that were stored before their call failed: {writers.repeats:,}\n{verdict}")
    return verdict.clean


def rolling(cluster: Cluster) -> bool:
    """Each replica is stopped and replaced by an empty one, three times, behind one channel."""
    user_ids, item_ids = known_ids(cluster.embedded)
    ledger, stacks = Ledger(item_ids), [ExitStack(), ExitStack()]
    with stacks[0], stacks[1]:
        addresses = [
            stack.enter_context(palate_server(cluster.folder(f"first {place}"))).address
            for place, stack in enumerate(stacks)
        ]
        target = ["ipv4:" + ",".join(addresses)]
        readers, writers = Readers(target, user_ids, 6, 0.01), Writers(target, ledger, 3, 0.01)
        readers.connect = writers.connect = _balanced
        with readers, writers:
            for number in range(6):
                time.sleep(2)
                stacks[number % 2].close()
                data = cluster.folder(f"later {number}")
                stacks[number % 2].enter_context(palate_server(data, address=addresses[number % 2]))
        verdict = ledger.check(data)
    print(readers, writers, verdict, sep="\n")
    return verdict.clean and not readers.failures and not writers.failures


def _balanced(address: str) -> grpc.Channel:
    options = [
        ("grpc.service_config", json.dumps(_BALANCED)),
        ("grpc.max_reconnect_backoff_ms", 1000),
    ]
    return grpc.insecure_channel(address, options)


def main() -> None:
    parts = {"cost": costs, "restarts": restarts, "rolling": rolling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", choices=parts, nargs="+")
    parser.add_argument("data", type=Path)
    parser.add_argument("--nodes", type=int, default=1, help="of Valkey; 3 is cluster mode")
    arguments = parser.parse_args()
    with moved(arguments.data, arguments.nodes) as cluster:
        passed = [parts[name](cluster) for name in arguments.parts]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
