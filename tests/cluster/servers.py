"""Real Kafka and Valkey servers on loopback, from the folder that `make servers` fills."""

import os
import random
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import redis
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.server import eventually

SERVERS = Path(os.environ.get("PALATE_TEST_SERVERS", Path(__file__).parents[2] / ".servers"))
HOST = "127.0.0.1"
SLOTS = 16384
# Below the ports of outgoing connections, one of which could take a port during a restart.
_unused_ports = random.SystemRandom().sample(range(15000, 32000), 17000)

JVM = "-Xms64m -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
BROKER = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://{address},CONTROLLER://{controller}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
log.dirs={data}
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
num.network.threads=1
num.io.threads=2
background.threads=2
log.cleaner.dedupe.buffer.size=4194304
log.index.size.max.bytes=262144
# A killed broker cannot register again until its session has run out.
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
"""


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, _unused_ports.pop()))
            return probe.getsockname()[1]


def _installed(path):
    assert (SERVERS / path).exists(), f"{SERVERS / path} is missing; run `make servers`"
    return (SERVERS / path).resolve()


class _Nodes:
    """A restart keeps the ports and the data. Without a node's number, a method takes them all."""

    def __init__(self, folder, nodes):
        self.folder, self.nodes = Path(folder).resolve(), nodes
        self.folder.mkdir(parents=True, exist_ok=True)
        self.processes = {}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self, node=None):
        """Returns once it serves."""
        stopped = [each for each in self._chosen(node) if each not in self.processes]
        for each in stopped:
            with self._log(each).open("ab") as log:
                self.processes[each] = subprocess.Popen(
                    self._command(each), stdout=log, stderr=log, cwd=self.folder
                )
        eventually(lambda: self._alive() and self._serves(), 180)

    def kill(self, node=None):
        self._end(node, subprocess.Popen.kill)

    def stop(self, node=None):
        self._end(node, subprocess.Popen.terminate)

    def _end(self, node, signal):
        running = [each for each in self._chosen(node) if each in self.processes]
        for each in running:
            signal(self.processes[each])
        for each in running:
            self.processes[each].wait(120)
            del self.processes[each]

    def _chosen(self, node):
        return range(self.nodes) if node is None else [node]

    def _log(self, node):
        return self.folder / f"{node}.log"

    def _alive(self):
        for node, process in self.processes.items():
            assert process.poll() is None, self._log(node).read_text()[-4000:]
        return True


class Kafka(_Nodes):
    """One broker in KRaft mode."""

    def __init__(self, folder):
        super().__init__(folder, 1)
        self.address = f"{HOST}:{free_port()}"
        self.java = ["java", *JVM.split(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self.java += ["-cp", f"{_installed('kafka')}/*"]
        self.settings = self.folder / "server.properties"
        controller, data = f"{HOST}:{free_port()}", self.folder / "data"
        self.settings.write_text(
            BROKER.format(address=self.address, controller=controller, data=data)
        )
        formatting = ["format", "-g", "-t", "palate-test-cluster-0A", "-c", self.settings]
        subprocess.run(
            [*self.java, "kafka.tools.StorageTool", *formatting],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def _command(self, node):
        return [*self.java, "kafka.Kafka", self.settings]

    def _serves(self):
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        with suppress(KafkaException):
            found = admin.list_topics(timeout=0.5)
            parts = [part for topic in found.topics.values() for part in topic.partitions.values()]
            return found.brokers and all(part.leader > 0 for part in parts)


class Valkey(_Nodes):
    """With several nodes it is in cluster mode, and each holds an equal share of the slots."""

    def __init__(self, folder, nodes=1, persistent=True):
        super().__init__(folder, nodes)
        self.persistent = persistent
        self.ports = [free_port() for _ in range(nodes)]
        self.bus_ports = [free_port() for _ in range(nodes)]
        self.url = f"redis://{HOST}:{self.ports[0]}"

    def _command(self, node):
        (folder := self.folder / str(node)).mkdir(exist_ok=True)
        options = {"bind": HOST, "port": self.ports[node], "dir": folder, "save": ""}
        options |= {"appendonly": "yes" if self.persistent else "no", "appendfsync": "everysec"}
        if self.nodes > 1:
            options |= {"cluster-enabled": "yes", "cluster-port": self.bus_ports[node]}
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        return [_installed("valkey") / "bin" / "valkey-server", *words]

    def _serves(self):
        with suppress(redis.ConnectionError):  # as is LOADING
            return False not in [self._node_serves(node) for node in self.processes]

    def _node_serves(self, node):
        with redis.Redis(HOST, self.ports[node], retry=None) as server:
            server.ping()
            if self.nodes == 1 or len(self.processes) < self.nodes:
                return True
            info = server.execute_command("CLUSTER INFO")
            if info["cluster_slots_assigned"] == "0":
                first, end = (SLOTS * each // self.nodes for each in (node, node + 1))
                server.execute_command("CLUSTER ADDSLOTSRANGE", first, end - 1)
                for ports in zip(self.ports[:node], self.bus_ports, strict=False):
                    server.execute_command("CLUSTER MEET", HOST, *ports)
            return info["cluster_state"] == "ok"
