import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import DEMO, generate
from palate.ingest.importer import import_files
from palate.storage.locks import folder_lock
from palate.training.train import train
from tests.server import STEADY, Server

# Vectors in place of titles, so that most tests need no text model.
SHAPE = replace(DEMO, items=2000, titled=False, dimensions=32)
END = 1_500_000_000  # years ago, as imported histories often are
SETTINGS = f"""
[ranker]
trees = 60

[feeds.home]  # so that a test can ask twice and compare
served_hold_back_hours = 0
author_spacing = 0
{STEADY}
[feeds.default]

[feeds.shuffled]
temperature = 1.0
explore_every = 0
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A module's tests share a worker. So do all of the cluster's, which take longest."""
    # The wheel's build is long too, and would leave a core idle at the end.
    items.sort(key=lambda i: (i.path.parent.name != "cluster", i.path.stem != "test_packaging"))
    for item in items:
        group = "cluster" if item.path.parent.name == "cluster" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def world():
    return generate(SHAPE, seed=0, end=END)


@pytest.fixture(scope="session")
def trained(world, tmp_path_factory, worker_id):
    """Only to copy from. The first worker to need it trains for all."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "trained"
    root = Path(os.environ.get("PALATE_TEST_TRAINED", root))  # for a second run to use too
    with folder_lock(root, "tests", wait=True):
        if not (root / "done").exists():
            shutil.rmtree(root / "data", ignore_errors=True)
            import_files(root / "data", **write_files(world, root / "files")._asdict())
            (root / "data" / "palate.toml").write_text(SETTINGS)
            train(root / "data")
            (root / "done").touch()
    return root / "data"


@pytest.fixture
def data(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "data")


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    """Two workers that a module's tests share."""
    with Server(shutil.copytree(trained, tmp_path_factory.mktemp("served") / "data"), 2) as server:
        yield server


@pytest.fixture
def empty(tmp_path):
    with Server(tmp_path / "empty") as server:
        yield server
