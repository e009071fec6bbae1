import uuid

import pytest
import tomlkit

from tests.cluster.servers import Kafka, Valkey


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A test that stops one of these servers starts it again."""
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def valkey_cluster(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey-cluster"), nodes=3) as server:
        yield server


def cluster_table(kafka, valkey, folder, **more):
    """The TOML of a new, empty installation, with its shared files somewhere under `folder`."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    (shared := folder / name).mkdir(parents=True)
    table = {"kafka": kafka.address, "valkey": valkey.url, "shared": str(shared), "name": name}
    return tomlkit.dumps({"cluster": table | more})
