"""Images and videos on their way in, by call and by import, and on their way out."""

import asyncio
import errno
import io
import os
import shutil
import unicodedata
from random import Random

import grpc
import pytest
from msgspec import json

from palate.cli import main
from palate.encoders.reader import STOPPED
from palate.encoders.spec import SPEC_FILE, EncoderSpec
from palate.errors import UnavailableError
from palate.records import MEDIA_KINDS, Deletions, Item, Items, Media, Problems
from palate.state.embeddings import Embedder
from palate.state.writes import finish_interrupted_import, write, write_all_or_nothing
from palate.storage.marks import changed_problems, count_marked, marked_items
from palate.storage.media import (
    Intake,
    media_path,
    remove_unused_media,
)
from palate.storage.opening import open_store
from palate.storage.staging import IMPORT_COMMITTED, stage
from palate_client import AsyncClient, Client
from tests.import_folder import Folder, delimited
from tests.media_files import BLUE, GREEN, RED, clip, picture
from tests.server import Server


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("media") / "data") as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.address, timeout=60) as client:
        yield client


def stored(data):
    return sorted(path.read_bytes() for path in data.glob("media/*/*"))


def add(data, content, old=False):
    with Intake(data) as intake:
        digest = intake.add(io.BytesIO(content))
    if old:
        os.utime(media_path(data, digest), (0, 0))
    return Media(digest)


def test_a_call_stores_each_file_once_and_marks_what_it_cannot_take(server, client, tmp_path):
    (tmp_path / "clip").write_bytes(video := clip())
    marks = client.upsert_items(
        [
            {"item_id": "a", "image": picture(), "video": tmp_path / "clip"},
            {"item_id": "b", "image": picture(), "video": None},
            {"item_id": "c", "image": bytes(33 << 20), "video": b"https://example.com/a.mp4\n"},
            {"item_id": "d", "image": b"C:\\photos\\a.jpg", "video": b"data:video/mp4;base64,AA"},
        ]
    ).marked_items
    assert [(mark.item_id, mark.field) for mark in marks] == [
        (item_id, kind) for item_id in "cd" for kind in MEDIA_KINDS
    ]
    for mark, cause in zip(marks, ["32 MiB", "a URL", "a path", "a data URL"], strict=True):
        assert cause in mark.reason
    assert stored(server.data) == sorted([picture(), video])
    assert (server.data / "media").stat().st_mode & 0o777 == 0o700
    assert set(server.feed("ann")) >= set("abcd") and client.get_status().marked_items == 2

    first = client.list_marked_items(page_size=3)
    rest = client.list_marked_items(page_token=first.next_page_token)
    assert [*first.marked_items, *rest.marked_items] == marks[:] and not rest.next_page_token

    async def of_one_item():
        async with AsyncClient(server.address) as other:
            return await other.list_marked_items(["d", "a", "unknown"])

    assert asyncio.run(of_one_item()).marked_items[:] == marks[2:]
    client.upsert_items([{"item_id": "c"}])
    client.delete_items(["d"])
    assert not client.list_marked_items().marked_items and not client.get_status().marked_items


def test_a_refused_call_stores_nothing(server, client):
    client.upsert_items([{"item_id": "v", "vector": [1, 2]}])
    for bad in ({"item_id": ""}, {"item_id": "w", "vector": [1, 2, 3]}):
        with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
            client.upsert_items([{"item_id": "e", "image": picture(BLUE)}, bad])
    assert picture(BLUE) not in stored(server.data)
    for fields in (
        {"page_size": -1},
        {"page_size": 1001},
        {"page_token": "né"},
        {"page_token": "e30="},
    ):
        with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
            client.list_marked_items(**fields)
    with pytest.raises(TypeError, match="bytes or a pathlib"):
        client.upsert_items([{"item_id": "e", "image": "a.png"}])
    with pytest.raises(ValueError, match="palate import"):
        client.upsert_items([{"item_id": "e", "video": bytes(64 << 20)}])


def test_paths_are_read_as_people_write_them(folder):
    (folder.root / "pics").mkdir()
    for name in ("a b.png", unicodedata.normalize("NFD", "é.png")):
        (folder.root / "pics" / name).write_bytes(picture())
    (folder.root / "clip").write_bytes(video := clip())
    cells = ["pics/a b.png", " .\\pics\\a b.png ", '"pics/a b.png"', folder.root / "pics/é.png"]
    rows = [(n, cell, "NA") for n, cell in enumerate(cells)] + [("v", " ", "clip")]
    assert "Marked" not in folder.load(items=delimited([("id", "Image", "video"), *rows]))
    *pictured, filmed = folder.items
    assert {(item.image, item.video) for item in pictured} == {(add(folder.data, picture()), None)}
    assert not filmed.image and media_path(folder.data, filmed.video.digest).read_bytes() == video
    assert len(stored(folder.data)) == 2


def test_a_path_that_gives_no_file_marks_its_item(folder):
    os.mkfifo(folder.root / "pipe")
    (folder.root / "empty").touch()
    with (folder.root / "large").open("wb") as file:
        file.truncate(33 << 20)
    causes = {
        "https://example.com/a.png": "fetches no URLs",
        "absent.png": "no such file",
        "x" * 5000: "no such file",
        "empty/a.png": "no such file",
        ".": "a folder",
        "pipe": "a device",
        "empty": "is empty",
        "large": "32 MiB",
    }
    output = folder.load(items=delimited([("id", "image"), *enumerate(causes)]))
    assert "Imported 8 items" in output and "Marked 8 items" in output and "and 3 more" in output
    assert "item '1': image 'absent.png': no such file" in output
    for (*_, reason), cause in zip(
        marked_items(open_store(folder.data).media_index()), causes.values(), strict=True
    ):
        assert cause in reason
    assert not stored(folder.data)


def test_a_column_of_another_name_is_media_only_if_it_names_files(folder):
    for number in range(40):
        (folder.root / f"{number}.png").write_bytes(picture((number, 0, 0)))
    header = ("id", "thumbnail", "image_url", "Photo", "video_url")
    url = "https://example.com/a"
    table = delimited([header, *((n, "0.png", url, f"{n}.png", url) for n in range(40))])
    output = folder.load(items=table)
    assert "read 'Photo' as the image" in output and "kept 'video_url' as an attribute" in output
    assert "Marked" not in output and len(stored(folder.data)) == 40
    assert list(folder.items[-1].attributes) == ["thumbnail", "image_url", "video_url"]
    folder.load("--column", "image=thumbnail", items=table)
    assert folder.items[-1].image == folder.items[0].image


def test_a_full_disk_stores_and_imports_nothing(folder, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (folder.root / "a.png").write_bytes(picture())
    for module, name in ((shutil, "copyfileobj"), (os, "fsync")):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, fail)
            assert "No space left" in folder.refuse(items="id,image\na,a.png\n")
            with pytest.raises(UnavailableError):
                add(folder.data, picture())
        assert not stored(folder.data)


def test_marks_follow_any_order_of_writes_and_problems(tmp_path):
    store, random = open_store(tmp_path, durable=False), Random(0)
    files = [None, Media("1"), Media("2"), Media(problem="too large")]
    items, problems = {}, {}
    for _ in range(300):
        kind, item_ids = random.choice(MEDIA_KINDS), random.choices(["a", "b", "c", "d\0é"], k=2)
        match random.randrange(4):
            case 0:
                write(store, Deletions(item_ids))
                items = {name: item for name, item in items.items() if name not in item_ids}
            case 1:
                digest, reason = random.choice("12"), random.choice(["", "damaged", "too long"])
                write(store, changed_problems(store.media_index(), kind, {digest: reason}))
                held = Media(digest) in (getattr(item, kind) for item in items.values())
                if held or reason != problems.get((kind, digest)):
                    problems[kind, digest] = reason if held else ""
            case _:
                new = [
                    Item(i, image=random.choice(files), video=random.choice(files))
                    for i in item_ids
                ]
                write(store, Items(new))
                items |= {item.item_id: item for item in new}
        expected = [
            (name, kind, reason)
            for name, item in sorted(items.items())
            for kind in MEDIA_KINDS
            if (media := getattr(item, kind))
            and (reason := media.problem or problems.get((kind, media.digest)))
        ]
        assert list(marked_items(store.media_index())) == expected
        assert list(marked_items(store.media_index(), item_ids)) == [
            m for m in expected if m[0] in item_ids
        ]
        assert count_marked(store.media_index()) == len({name for name, *_ in expected})


def test_unchanged_problems_need_no_write(tmp_path):
    store = open_store(tmp_path)
    write(store, Items([Item("a", image=Media("1"))]))
    write(store, Problems("image", {"1": "damaged"}))
    assert not changed_problems(store.media_index(), "image", {"1": "damaged", "2": ""}).reasons


def test_a_file_that_stopped_its_decoder_is_read_again_only_when_it_is_sent_again(tmp_path):
    (tmp_path / SPEC_FILE).write_bytes(json.encode(EncoderSpec("looks", "image", 2, "looks")))
    store, digests = open_store(tmp_path), ["stuck", "cut", "new"]
    write(store, Items([Item(digest, image=Media(digest)) for digest in digests]))
    write(store, Problems("image", {"stuck": STOPPED, "cut": "it is cut short"}))
    assert Embedder(tmp_path, "image", tmp_path).worth_reading(digests) == ["cut", "new"]
    assert Embedder(tmp_path, "image", tmp_path, retries=True).worth_reading(digests) == digests


def test_compaction_removes_only_old_files_that_no_item_has(tmp_path):
    store = open_store(tmp_path)
    hidden, deleted, replaced, _ = (
        add(tmp_path, name, old=True) for name in (b"h", b"d", b"r", b"s")
    )
    write(store, Items([Item("h", hidden=True, image=hidden), Item("d", video=deleted)]))
    write(store, Items([Item("r", image=replaced), Item("same", image=hidden)]))
    write(store, Items([Item("r")]))
    write(store, Deletions(["d", "same"]))
    add(tmp_path, b"s")  # sent again, and like the next not yet in the log
    add(tmp_path, b"new")
    assert main(["compact", "--data", str(tmp_path)]) == 0
    assert stored(tmp_path) == [b"h", b"new", b"s"]


def test_the_files_of_a_running_or_interrupted_import_stay(tmp_path):
    store = open_store(tmp_path)

    def records():
        yield Items([Item("a", image=add(tmp_path, picture(RED), old=True))])
        assert not remove_unused_media(tmp_path, store)

    write_all_or_nothing(tmp_path, records(), lambda record, receipt: None)
    stage(store.local, Items([Item("b", image=add(tmp_path, picture(GREEN), old=True))]))
    store.local.set_fact(IMPORT_COMMITTED, 1)
    assert not remove_unused_media(tmp_path, store)
    finish_interrupted_import(tmp_path, store)
    assert not remove_unused_media(tmp_path, store) and len(stored(tmp_path)) == 2
