"""Backups, restores and the export of everything."""

import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import duckdb
import numpy as np
import pytest

from palate.cli import main
from palate.records import (
    BLOCK,
    FOLLOW,
    RELATION,
    SECOND,
    Deletions,
    Erasure,
    Item,
    Items,
    ItemTeasers,
    Media,
    Merge,
    Relations,
    Review,
    Reviews,
    Teasers,
    Triples,
    User,
    Users,
    key_of,
)
from palate.state.archive import backups_in
from palate.state.writes import write
from palate.storage.media import Intake, media_path
from palate.storage.opening import open_store
from palate.storage.served import ServedLog, read_served
from palate.storage.served_records import ServedPage
from palate.storage.store import Profile
from tests.conftest import END, SETTINGS
from tests.server import Server
from tests.test_compaction import events, logged

TIME = END * SECOND


def palate(command, data, *arguments):
    return main([command, "--data", str(data), *map(str, arguments)])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.suffix != ".lock"}


def traces(folder, *words):
    return [w for w in words if any(w.encode() in content for content in contents(folder).values())]


def stored(data, content):
    with Intake(data) as intake:
        return Media(intake.add(BytesIO(content)))


def test_a_backup_of_a_busy_compacted_server_restores_to_the_same_feeds(data, world, tmp_path):
    (data / "palate.toml").write_text(f"{SETTINGS}\n[upkeep]\nimpression_days = 1\n")
    (data / "models").mkdir()
    (data / "models" / "own.bin").write_bytes(b"kept")
    users, backups, restored = ["user-1", "user-2", "new"], tmp_path / "backups", tmp_path / "new"
    with Server(data) as server, ThreadPoolExecutor(1) as pool:
        for vector in world.vectors[:3]:
            server.upsert({"item_id": "added", "vector": vector})
        server.act("new", "like", "added", "item-5", event_id="once")
        server.delete(server.feed("user-1")[0])
        token = server.page("user-2").next_page_token
        server.settle()
        before = [server.feed(user) for user in users]
        assert palate("compact", data) == 0
        assert palate("restore", data, tmp_path) == 1
        writing = pool.submit(lambda: [server.declare(f"busy-{n}", age=30) for n in range(100)])
        assert palate("backup", data, backups) == 0
        writing.result()
        assert palate("restore", data, backups, "--replace") == 1  # it is being served
    assert palate("restore", restored, backups) == 0
    assert (restored / "models" / "own.bin").read_bytes() == b"kept"
    assert list(read_served(restored)) == list(read_served(data))
    assert logged(restored) == logged(data)[: len(logged(restored))]
    with Server(restored) as server:
        server.settle()
        assert [server.feed(user) for user in users] == before
        assert server.act("new", "like", "added", event_id="once").repeats == 1
        assert server.feed("user-2", page_token=token)


@pytest.fixture(scope="module")
def _history(tmp_path_factory):
    """Two users are deleted between two backups, and a third after both."""
    root = tmp_path_factory.mktemp("history")
    with Server(data := root / "data") as server:
        server.upsert("a", "b")
        for user in ("doomed-1", "visitor-1", "doomed-2", "kept-1", "returning-1"):
            server.feed(user)
            server.act(user, "like", "a")
        server.erase("returning-1")
        server.act("returning-1", "like", "b")
        assert palate("backup", data, root / "backups") == 0
        server.merge("visitor-1", "doomed-1")
        server.erase("doomed-1")
        assert palate("backup", data, root / "backups") == 0
        server.erase("doomed-2")
    shutil.rmtree(data / "live")
    return root


@pytest.fixture
def history(_history, tmp_path):
    root = shutil.copytree(_history, tmp_path / "history")
    return root / "data", *backups_in(root / "backups")


def living(data):
    users = ("doomed-1", "visitor-1", "doomed-2", "kept-1", "returning-1")
    return [user for user in users if open_store(data).profile(key_of(user)) != Profile()]


@pytest.mark.parametrize("database", ["whole", "lost", "damaged"])
def test_deleted_users_stay_deleted_whatever_became_of_the_database(history, database):
    data, older, newer = history
    shutil.rmtree(newer)
    for path in data.glob("palate.db*") if database != "whole" else ():
        path.unlink()
    if database == "damaged":
        (data / "palate.db").write_bytes(b"rubbish" * 1000)
    if database == "whole":
        (data / "erasures.jsonl").unlink()
    if database != "lost":
        assert palate("restore", data, older) == 1
    assert palate("restore", data, older, "--replace") == 0
    assert living(data) == ["kept-1", "returning-1"]
    (replaced,) = data.glob("replaced-*")
    assert (replaced / "palate.db").exists() == (database != "lost")
    shutil.rmtree(replaced)
    assert traces(data, "doomed-1", "visitor-1", "doomed-2", "kept-1") == ["kept-1"]


def test_a_new_machine_knows_the_erasures_of_every_backup_in_the_folder(history, tmp_path):
    data, older, newer = history
    assert traces(newer, "doomed-1", "visitor-1", "kept-1") == ["kept-1"]
    assert palate("restore", tmp_path / "a", older) == 0
    assert living(tmp_path / "a") == ["doomed-2", "kept-1", "returning-1"]
    assert palate("restore", tmp_path / "b", older, "--erasures", data / "erasures.jsonl") == 0
    assert living(tmp_path / "b") == ["kept-1", "returning-1"]


def test_revived_users_outlast_the_next_restore(history, tmp_path):
    data, older, _ = history
    assert palate("restore", data, older, "--replace", "--revive-users") == 0
    assert palate("backup", data, older.parent) == 0
    assert palate("restore", tmp_path / "again", older.parent) == 0
    assert len(living(data)) == len(living(tmp_path / "again")) == 5
    assert palate("backup", data, older.parent, "--keep", 2) == 0
    assert len(backups_in(older.parent)) == 2 and not older.exists()


def test_a_damaged_backup_changes_nothing(history, capsys):
    data, _, backup = history
    before = contents(data)
    for path, content in contents(backup).items():
        for damage in (b"#" + content[1:], None):
            path.unlink() if damage is None else path.write_bytes(damage)
            assert palate("restore", data, backup, "--replace") == 1
            assert "is damaged" in capsys.readouterr().err
        path.write_bytes(content)
    assert contents(data) == before


def test_a_backup_that_fails_leaves_nothing(history, monkeypatch):
    data, older, newer = history

    def full(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copy", full)
    assert palate("backup", data, older.parent, "--keep", 1) == 1
    assert sorted(path for path in older.parent.iterdir() if path.is_dir()) == [older, newer]
    assert palate("backup", data, data / "inside") == 1


def test_a_restore_that_is_cut_short_must_be_run_again(history, monkeypatch, capsys):
    data, older, _ = history

    def failing(*arguments):
        raise OSError("the power went")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        assert palate("restore", data, older, "--replace") == 1
    with pytest.raises(Exception, match="has not ended"):
        open_store(data)
    assert palate("restore", data, older) == 0
    assert living(data) == ["kept-1", "returning-1"]


def test_the_target_keeps_its_cluster_table_and_its_keys(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    store = open_store(source)
    held, replaced = stored(source, b"held"), stored(source, b"replaced")
    for image in (replaced, held):
        write(store, Items([Item("a", image=image)]))
    (source / "palate.toml").write_text('[cluster]\nray = "theirs"\n[actions]\nbuy = 5\n')
    (source / "keys.json").write_text("revoked since")
    assert palate("backup", source, tmp_path / "backups") == 0
    assert palate("restore", target, tmp_path / "backups") == 0
    assert tomllib.loads((target / "palate.toml").read_text()) == {"actions": {"buy": 5}}
    assert [path.read_bytes() for path in target.glob("media/*/*")] == [b"held"]
    assert (target / "keys.json").read_text() == "revoked since"
    (target / "palate.toml").write_text('cluster.name = "ours"\n')
    (target / "keys.json").write_text("current")
    assert palate("restore", target, tmp_path / "backups", "--replace") == 0
    settings = tomllib.loads((target / "palate.toml").read_text())
    assert settings == {"actions": {"buy": 5}, "cluster": {"name": "ours"}}
    assert (target / "keys.json").read_text() == "current"


def test_a_restore_does_not_turn_security_back(tmp_path, capsys):
    data, backups = tmp_path / "data", tmp_path / "backups"
    write(open_store(data), Items([Item("a")]))
    (data / "secrets").mkdir()

    def guard(settings, **files):
        (data / "palate.toml").write_text(settings)
        for name, content in files.items():
            (data / "secrets" / name).write_text(content)

    def guards(folder):
        settings = tomllib.loads((folder / "palate.toml").read_text())
        return settings, {path.name: path.read_text() for path in folder.glob("secrets/*")}

    guard('cluster.kafka_options.password = "hunter2"\nupkeep.event_days = 9\n', keys="revoked")
    assert palate("backup", data, backups) == 0 and traces(backups, "hunter2") == []
    (older,) = backups_in(backups)
    keyed = 'server.keys_file = "secrets/keys"\n'
    guard(f'{keyed}upkeep.erasures_copy = "../unmounted/journal"\n', keys="rotated")
    assert palate("backup", data, backups) == 0
    assert palate("restore", tmp_path / "new", older) == 0
    assert "unmounted/journal (upkeep.erasures_copy)" in capsys.readouterr().out
    upkeep = {"event_days": 9, "erasures_copy": "../unmounted/journal"}
    expected = {"server": {"keys_file": "secrets/keys"}, "upkeep": upkeep}
    assert guards(tmp_path / "new") == (expected, {"keys": "rotated"})

    tls = dict.fromkeys(("certificate", "private_key", "client_ca"), "secrets/pem")
    guard(keyed + "".join(f'server.{n} = "{v}"\n' for n, v in tls.items()), keys="now", pem="new")
    assert palate("restore", data, older, "--replace") == 0
    expected["server"] |= tls
    assert guards(data) == (expected, {"keys": "now", "pem": "new"})

    guard("")
    (data / "keys.json").symlink_to("secrets/keys")
    assert palate("restore", data, backups, "--replace") == 0
    assert not guards(data)[0].get("server") and (data / "keys.json").read_text() == "now"


def table(folder, name, columns="*"):
    query = f"SELECT {columns} FROM read_parquet(?)"
    return duckdb.execute(query, [str(folder / f"{name}.parquet")]).fetchall()


def test_everything_is_exported_in_files_that_import_reads_back(tmp_path, capsys):
    data, out, again = tmp_path / "data", tmp_path / "out", tmp_path / "again"
    store, (ann, bob, gone, cookie) = (
        open_store(data),
        map(key_of, ["ann", "bob", "gone", "cookie"]),
    )
    odd = {'it\'s "odd" {x}; --': "1", "Title": "clash", "colour": "red"}
    full = Item("a", "A", "words", ("x|y", "z"), "bob", TIME, TIME + 5, False, attributes=odd)
    full.vector, full.image = np.array([0.1, 2], "<f4").tobytes(), stored(data, b"pixels")
    links = [(ann, bob, FOLLOW, False), (gone, bob, FOLLOW, False), (ann, 7, BLOCK, False)]
    for record in (
        Items([Item("a", "old"), Item("b", hidden=True), Item("deleted")], received=TIME - 9),
        Items([full, Item("b", "B")], from_file=True, keeps_hides=True),
        Deletions(["deleted"]),
        Users([User("ann", 30, "f", {"plan": "pro"}), User("gone", 40)]),
        events(("cookie", "a", "like", TIME), ("gone", "a", "like", TIME), queries=["red", "mine"]),
        events(("ann", "b", "impression", TIME + 1)),
        Relations(np.array([*links, (ann, gone, FOLLOW, False)], RELATION).tobytes()),
        Triples([("a", "was", "dropped")]),
        Triples([("a", "is", "kept")], replaces=True),
        Reviews(
            [Review(u, key_of("a"), TIME + n - 1, 4, f"{n}") for n, u in enumerate([ann, cookie])]
        ),
        Reviews([Review(gone, key_of("a"), TIME, 1, "bad")]),
        Teasers([ItemTeasers("a", 1, ["one", "two"]), ItemTeasers("deleted", 1, ["no"])]),
        Merge(cookie, ann, TIME),
        Erasure(gone, TIME),
    ):
        write(store, record)
    assert palate("export", data, "all", out) == 0
    assert palate("export", data, "all", out) == 1
    assert table(out, "events", "user_id, item_id, epoch_us(timestamp), action, query") == [
        ("ann", "a", TIME, "like", "red"),
        ("ann", "b", TIME + 1, "impression", None),
    ]
    assert table(out, "users") == [("ann", 30, "f", "pro")]
    assert table(out, "relations", "user_id, author_id, kind") == [("ann", "bob", "follow")]
    assert table(out, "relations_by_key", "user_id, author_key, kind") == [("ann", 7, "block")]
    assert table(out, "reviews", "user_id, item_id, text") == [("ann", "a", "1")]
    assert table(out, "teasers") == [("a", "one"), ("a", "two")]
    assert table(out, "items", "other_attributes") == [({"Title": "clash"},), (None,)]
    options = capsys.readouterr().out.partition("--data DIR")[2].split()
    assert palate("import", again, *options) == 0
    first, second = logged(again, Items)[0].items
    assert first.attributes.pop("other_attributes") and odd.pop("Title")
    assert (first, second) == (full, Item("b", "B", created=TIME - 9, hidden=True))
    assert media_path(again, first.image.digest).read_bytes() == b"pixels"
    assert palate("export", again, "all", tmp_path / "twice") == 0
    for name in ("users", "graph", "events", "reviews", "relations"):
        as_text = "COLUMNS(lambda name: name != 'event_id')::VARCHAR"
        assert table(tmp_path / "twice", name, as_text) == table(out, name, as_text) != []


@pytest.mark.parametrize(
    ("changes", "listed"),
    [
        ([], ""),
        ([Deletions(["a"])], "bc"),
        ([Items([Item("d")])], "abcd"),
        ([Items([Item("d")], from_file=True)], "d"),
    ],
)
def test_an_export_lists_the_items_that_its_import_would_lose(tmp_path, changes, listed):
    store, out = open_store(data := tmp_path / "data"), tmp_path / "out"
    for record in (events(*(("ann", item, "like", TIME) for item in "abc")), *changes):
        write(store, record)
    log = ServedLog(data, [], [])
    log.append(ServedPage("page", TIME, "cookie", "home", "", 0, bytes(8), bytes(1), bytes(4)))
    log.close()
    write(store, Merge(key_of("cookie"), key_of("ann"), TIME + 1))
    assert palate("export", data, "all", out) == 0
    assert sorted(table(out, "items", "item_id")) == [(item,) for item in listed]
    assert table(out, "served", "user_id") == [("ann",)]


def test_served_pages_are_exported_without_deleted_users(history, tmp_path):
    assert palate("export", history[0], "all", tmp_path / "out") == 0
    assert sorted(table(tmp_path / "out", "served", "user_id, item_id")) == [
        ("kept-1", "a"),
        ("kept-1", "b"),
    ]
