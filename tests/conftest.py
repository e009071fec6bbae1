import shutil
from dataclasses import replace

import pytest

from palate.evaluation.world import DEMO, generate
from palate.evaluation.world_files import write_files
from palate.ingest.importer import import_files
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


@pytest.fixture(scope="session")
def world():
    return generate(SHAPE, seed=0, end=END)


@pytest.fixture(scope="session")
def trained(world, tmp_path_factory):
    """Only to copy from."""
    root = tmp_path_factory.mktemp("trained")
    import_files(root / "data", **write_files(world, root / "files")._asdict())
    (root / "data" / "palate.toml").write_text(SETTINGS)
    train(root / "data")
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
