"""A real Ray on loopback. Run as a module, it adds a node for each line of its input."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

ROOT = Path(__file__).parents[2]


class RayNodes:
    def __init__(self, process):
        self._process = process
        self.address = ""

    def add(self, **variables):
        """With one CPU, and these in its environment."""
        self.address = self._tell(variables)

    def remove_last(self):
        self._tell(None)

    def _tell(self, order):
        print(json.dumps(order), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline().strip()
        assert answer, "Ray did not start"
        return answer


@contextmanager
def on_loopback():
    """Ray's temporary folder. Nothing may import Ray before this."""
    # Not pytest's folder, which is too long for the path of a socket.
    with TemporaryDirectory(prefix="ray-") as folder, patch.dict(os.environ):
        # Ray then keeps to 127.0.0.1. Otherwise it finds its address by a route to 8.8.8.8.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.update(
            RAY_TMPDIR=folder, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex()
        )
        yield Path(folder)


@contextmanager
def two_nodes(home):
    # Even with usage statistics off, the head asks the clouds' metadata servers unless it has this
    # file, and reports that they are off unless it has no URL.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {"HOME": str(home), "TMPDIR": str(home), "OMP_NUM_THREADS": "1"}
    variables |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "none"}
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=ROOT,
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ray's reaper ends the whole group
    ) as process:
        nodes = RayNodes(process)
        nodes.add()
        nodes.add()
        yield nodes


def main():
    # `ray start` takes no second node while Ray keeps to 127.0.0.1; this class is made for that.
    from ray.cluster_utils import Cluster

    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    cluster, nodes = Cluster(), []
    head = {
        "include_dashboard": False,
        "no_monitor": True,
        "_system_config": {"enable_worker_prestart": False, "enable_metrics_collection": False},
    }
    for line in sys.stdin:
        if (variables := json.loads(line)) is None:
            cluster.remove_node(nodes.pop())
        else:
            node = cluster.add_node(
                node_ip_address="127.0.0.1",
                node_name=f"node-{len(nodes) + 1}",
                object_store_memory=80 << 20,
                include_log_monitor=False,
                env_vars=variables,
                **({} if nodes else head),
            )
            nodes.append(node)
        print(cluster.address, file=answers, flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    main()
