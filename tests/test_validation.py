"""Training keeps the old bundle when the new one is clearly worse, and only then."""

import numpy as np
import pytest

from palate.bundle.shelf import bundle_names, held_bundle_names
from palate.cli import main
from palate.ingest.importer import import_files
from palate.training.train import WorseBundleError, train


def add(data, kind, header, rows):
    (data.parent / "rows.csv").write_text("\n".join([header, *rows]))
    import_files(data, **{kind: data.parent / "rows.csv"})
    (data / "palate.toml").write_text("[ranker]\ntrees = 10\n")


@pytest.fixture
def data(tmp_path):
    """Trained on users who each take six items in a row."""
    starts, data = enumerate(np.random.default_rng(0).integers(100, size=400)), tmp_path / "data"
    add(data, "events", "user,item", (f"u{u},{(s + n) % 100}" for u, s in starts for n in range(6)))
    train(data)
    return data


def test_a_larger_catalogue_and_a_smaller_feed_are_not_held_against_a_bundle(data):
    items = enumerate(np.random.default_rng(1).integers(3000, size=4000))
    add(data, "events", "user,item", (f"v{n // 4},x{item}" for n, item in items))
    (data / "palate.toml").write_text("[ranker]\ntrees = 10\n[feeds.home]\ncandidates = 20\n")
    assert train(data) == bundle_names(data)[0]


def test_a_bundle_that_ranks_clearly_worse_is_held(data, capsys):
    good = bundle_names(data)[0]
    (data / "palate.toml").write_text("[ranker]\ntrees = 1\ndepth = 1\n")
    assert main(["train", "--data", str(data)]) == 1
    assert f"clearly worse than {good}: its NDCG@50 on held-out likes" in capsys.readouterr().err
    assert bundle_names(data)[0] == good and len(held_bundle_names(data)) == 1


def test_content_that_lost_its_meaning_is_held_until_forced(tmp_path):
    random, data = np.random.default_rng(0), tmp_path / "data"
    looks = np.eye(8)[np.arange(800) % 8] + random.normal(0, 0.1, (800, 8))

    def add_items(vectors):
        rows = (f"{item},{' '.join(map(str, vector))}" for item, vector in enumerate(vectors))
        add(data, "items", "item_id,vector", rows)

    add_items(looks)
    likes = (f"{n // 4},{n // 4 % 8 + 8 * random.integers(100)}" for n in range(800))
    add(data, "events", "user,item", likes)
    good = train(data)
    add_items(random.permutation(looks))
    with pytest.raises(WorseBundleError, match=r"AUC on items with no events is 0\.[45]"):
        train(data)
    assert bundle_names(data)[0] == good
    assert main(["train", "--data", str(data), "--force"]) == 0 and bundle_names(data)[0] != good


def test_new_items_in_the_liked_topics_do_not_make_content_look_worse(tmp_path):
    random, data = np.random.default_rng(0), tmp_path / "data"

    def add_items(first, topics):
        looks = np.eye(12)[topics] + random.normal(0, 0.1, (len(topics), 12))
        rows = (f"{first + n},{' '.join(map(str, look))}" for n, look in enumerate(looks))
        add(data, "items", "item_id,vector", rows)

    add_items(0, np.arange(1200) % 12)
    likes = (f"{n // 4},{n // 4 % 2 + 12 * random.integers(100)}" for n in range(1200))
    add(data, "events", "user,item", likes)
    train(data)
    add_items(1200, np.arange(3600) % 2)
    assert train(data) == bundle_names(data)[0]
