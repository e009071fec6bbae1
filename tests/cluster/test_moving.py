"""Backup and restore move an installation to a cluster, and back."""

import tomllib

from palate.bundle.shelf import bundle_names
from palate.records import key_of
from palate.storage.media import media_path
from palate.storage.opening import open_store
from palate.storage.served import read_served
from palate.storage.sharing import fetch_media
from palate.storage.store import Profile
from tests.cluster.conftest import cluster_table
from tests.conftest import SETTINGS
from tests.server import Server
from tests.test_backup import palate, traces
from tests.test_compaction import logged


def test_an_installation_moves_to_a_cluster_and_back(data, kafka, valkey, tmp_path):
    users, backups = ["user-1", "user-2", "new"], tmp_path / "backups"
    with Server(data) as server:
        server.upsert({"item_id": "pictured", "image": b"\x00 pixels", "hidden": True})
        server.act("new", "like", "item-5", event_id="once")
        server.declare("doomed-1", age=40)
        server.feed("doomed-1")
        server.settle()
        before = [server.feed(user) for user in users]
        assert palate("backup", data, backups) == 0
        server.erase("doomed-1")
    table = cluster_table(kafka, valkey, tmp_path / "shared")
    first, replica, back = (tmp_path / name for name in ("first", "replica", "back"))
    for folder, settings in (first, table), (replica, table + SETTINGS):
        folder.mkdir()
        (folder / "palate.toml").write_text(settings)
    assert palate("restore", first, backups, "--erasures", data / "erasures.jsonl") == 0
    assert tomllib.loads((first / "palate.toml").read_text()) == tomllib.loads(table + SETTINGS)
    assert palate("restore", first, backups) == 1
    assert open_store(first).profile(key_of("doomed-1")) == Profile()
    assert traces(tmp_path / "shared", "doomed-1", "user-1") == ["user-1"]
    with Server(replica) as server:
        server.settle()
        assert [page.user_id for page in read_served(replica)] == users
        assert [server.feed(user) for user in users] == before
        assert server.act("new", "like", "item-5", event_id="once").repeats == 1
        assert (replica / "token.key").read_bytes() == (data / "token.key").read_bytes()
        fetch_media(replica, [digest := next(data.glob("media/??/*")).name])
        for age in (20, 30):
            server.declare("new", age=age)
        assert palate("compact", replica) == 0
        assert palate("backup", replica, backups) == 0
    assert palate("restore", back, backups) == 0
    assert logged(back) == logged(replica) and bundle_names(back) == bundle_names(data)
    assert media_path(back, digest).read_bytes() == b"\x00 pixels"
    assert tomllib.loads((back / "palate.toml").read_text()) == tomllib.loads(SETTINGS)
