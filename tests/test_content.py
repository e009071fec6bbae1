"""Text, images and video, from an import or a call to a feed."""

import hashlib
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from palate.bundle.projection import InputLayout, Part, unit
from palate.bundle.shelf import bundle_folder, bundle_names
from palate.cli import main
from palate.encoders.storyboard import Storyboard
from palate.evaluation.offline import evaluate
from palate.ingest.importer import import_files
from palate.records import Item
from palate.storage.media import media_path
from palate.training.encoders.storyboard import train_storyboard
from palate.training.item2vec import train_item2vec
from palate.training.neighbour_precision import mean_average_precision
from palate.training.pairs import Pairs
from palate.training.train import train
from palate.v1.admin_pb2 import ListMarkedItemsRequest
from tests.media_files import BLUE, GREEN, RED, clip, picture
from tests.server import STEADY, Server, eventually
from tests.tiny_models import tiny_dinov2, tiny_text

COLOURS = {"red": RED, "green": GREEN, "blue": BLUE}
WORDS = {name: [f"{name}{number}" for number in range(4)] for name in COLOURS}
KINDS = ("title", "image", "video")
EACH = 120
SETTINGS = f"""
[encoder]
text = "words"
image = "looks"
video = "looks"

[ranker]
trees = 20

[feeds.home]
served_hold_back_hours = 0
{STEADY}"""


def content(topic, kind, seed):
    random = np.random.default_rng(seed)
    colour = tuple(np.clip(COLOURS[topic] + random.integers(-25, 25, 3), 0, 255))
    if kind == "title":
        return " ".join(random.choice(WORDS[topic], 6))
    return picture(colour) if kind == "image" else clip([colour] * 3)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Each item has one kind of content, and each user likes one colour."""
    root, random = tmp_path_factory.mktemp("content"), np.random.default_rng(0)
    items = ["item_id,colour,title,image,video"]
    for number in range(3 * EACH):
        topic, kind = list(COLOURS)[number // EACH], KINDS[number % 3]
        name, cell = f"{topic}-{number % EACH}", content(topic, kind, number)
        if kind != "title":
            (root / name).write_bytes(cell)
        cells = [(cell if kind == "title" else name) if each == kind else "" for each in KINDS]
        items.append(",".join([name, topic, *cells]))
    (root / "broken").write_bytes(picture()[:60])
    (root / "items.csv").write_text("\n".join([*items, "broken,,,broken,"]))
    events = [
        f"{topic}-fan-{user},{topic}-{item}"
        for topic in COLOURS
        for user in range(60)
        for item in random.choice(EACH, 15, replace=False)
    ]
    (root / "events.csv").write_text("\n".join(["user_id,item_id", *events]))
    data, said = root / "data", []
    import_files(data, items=root / "items.csv", events=root / "events.csv")
    tiny_text(data / "words", [word for words in WORDS.values() for word in words])
    tiny_dinov2(data / "looks")
    (data / "palate.toml").write_text(SETTINGS)
    train(data, said.append)
    return data, said


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "data")


def topics(items):
    return {item.partition("-")[0] for item in items}


def readers(server):
    return {child.cmdline()[-3]: child for child in server.child("keeper").children()}


def marks(server):
    found = server.admin.ListMarkedItems(ListMarkedItemsRequest()).marked_items
    return {(mark.item_id, mark.field) for mark in found}


def cached(data):
    with closing(sqlite3.connect(data / "embeddings.db")) as sql:
        return sql.execute("SELECT count(*) FROM embeddings").fetchone()[0]


def test_an_untouched_post_is_recommended_for_any_subset_of_its_content(folder):
    subsets = [[kind for bit, kind in enumerate(KINDS) if mask >> bit & 1] for mask in range(1, 8)]
    posts = [
        {"item_id": f"{topic}-new-{number}", **{k: content(topic, k, 999 + number) for k in kinds}}
        for topic in COLOURS
        for number, kinds in enumerate(subsets)
    ]
    with Server(folder, workers=2) as server:
        server.upsert(*posts)
        server.settle()
        names = [post["item_id"] for post in posts]
        for name in names:
            assert topics(server.similar(name, 10)) == topics([name])
        for topic in COLOURS:
            ranked = [item.item_id for item in server.rank(f"{topic}-fan-1", names)]
            assert topics(ranked[: len(subsets)]) == {topic}
        assert set(readers(server)) == {"text", "image", "video"}
        assert not any("torch" in m.path for r in readers(server).values() for m in r.memory_maps())


def test_training_reads_all_three_and_then_only_what_changed(made, folder):
    assert f"Read the image of {EACH} items; encoded {EACH} anew." in made[1]
    assert any(line.startswith("  'broken', image: ") for line in made[1])
    assert (
        bundle_folder(folder, bundle_names(folder)[0]) / "encoders/video/storyboard.onnx"
    ).stat()
    with Server(folder) as server:
        server.upsert({"item_id": "live", "video": content("red", "video", 1000)})
        server.settle()
    (folder / "new.png").write_bytes(picture((1, 2, 3)))
    (folder / "more.csv").write_text("item_id,image\nred-1,new.png\n")
    import_files(folder, items=folder / "more.csv")
    train(folder, (said := []).append)
    assert [line for line in said if line.startswith("Read the")] == [
        f"Read the text of {EACH} items; encoded 0 anew.",
        f"Read the image of {EACH} items; encoded 1 anew.",
        f"Read the video of {EACH + 1} items; encoded 0 anew.",
    ]


def test_a_corrupt_file_marks_its_item_and_the_rest_go_on(folder):
    title, image = content("blue", "title", 1000), content("blue", "image", 1000)
    with Server(folder) as server:
        server.upsert(
            {"item_id": "a", "title": title, "image": image[:50], "video": b"no clip"},
            {"item_id": "b", "image": image},
        )
        server.settle()
        assert marks(server) == {("a", "image"), ("a", "video"), ("broken", "image")}
        assert topics(server.similar("a", 5) + server.similar("b", 5)) <= {"blue", "a", "b"}
        server.upsert({"item_id": "a", "image": content("red", "image", 1000)})
        server.settle()
        assert marks(server) == {("broken", "image")} and topics(server.similar("a", 5)) == {"red"}


def test_a_stuck_clip_holds_up_nothing_else_and_a_crash_loses_nothing(folder):
    with Server(folder) as server:
        eventually(lambda: len(readers(server)) == 3)
        readers(server)["video"].suspend()
        server.upsert({"item_id": "clip", "video": content("green", "video", 1000)})
        server.upsert({"item_id": "text", "title": content("red", "title", 1000)})
        eventually(lambda: topics(server.similar("text", 5)) == {"red"})
        server.delete("green-0")
        assert not server.status().settled
        before = cached(folder)
        server.kill()
    with Server(folder) as server:
        server.settle()
        assert topics(server.similar("clip", 5)) == {"green"} and cached(folder) == before + 1
        left = list(readers(server).values())
        readers(server)["image"].kill()
        server.upsert({"item_id": "image", "image": content("blue", "image", 1000)})
        server.settle()
        assert topics(server.similar("image", 5)) == {"blue"} and len(marks(server)) == 1
        server.child("keeper").kill()
        eventually(lambda: not any(r.is_running() and r.status() != "zombie" for r in left))


def test_an_item_replaced_while_it_is_read_ends_as_the_later_one(folder):
    with Server(folder) as server:
        eventually(lambda: len(readers(server)) == 3)
        readers(server)["video"].suspend()
        server.upsert({"item_id": "post", "video": content("green", "video", 1000)})
        server.upsert({"item_id": "post", "image": content("red", "image", 1000)})
        server.settle()
        readers(server)["video"].resume()
        server.upsert({"item_id": "other", "video": content("blue", "video", 1000)})
        server.settle()
        assert topics(server.similar("post", 5)) == {"red"}


def test_a_file_that_kills_its_decoder_is_marked_alone(folder, tmp_path, monkeypatch):
    deadly = picture((9, 9, 9))
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, sys\nname = {hashlib.sha256(deadly).hexdigest()!r}\n"
        "sys.addaudithook(lambda event, about: event == 'open' and 'image' in sys.argv\n"
        "    and name in str(about[0]) and os.kill(os.getpid(), 9))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    images = [content("red", "image", 1000), deadly, content("red", "image", 1001)]
    with Server(folder) as server:
        server.upsert(*({"item_id": f"red-new-{n}", "image": i} for n, i in enumerate(images)))
        server.settle()
        assert marks(server) == {("broken", "image"), ("red-new-1", "image")}
        assert topics(server.similar("red-new-0", 5) + server.similar("red-new-2", 5)) == {"red"}


def test_the_transformer_finds_the_frames_that_matter(tmp_path):
    """A clip's topic is in its last four frames, and the others show another."""
    random = np.random.default_rng(0)
    looks, topic = random.standard_normal((8, 48)), np.arange(400) % 8
    shown = np.where(np.arange(16) < 12, random.integers(8, size=(400, 1)), topic[:, None])
    frames = (looks[shown] + 0.3 * random.standard_normal((400, 16, 48))) / 7
    firsts = random.integers(320, size=3000)
    pairs = np.column_stack([firsts, (firsts + 8 * random.integers(1, 40, 3000)) % 320])

    def precision():
        encode = Storyboard(tmp_path).encode
        unseen = np.array([encode(clip) for clip in frames[320:].astype(np.float32)])
        return mean_average_precision(unseen, topic[320:], 5)

    averaged = precision()
    train_storyboard(frames.astype(np.float16), Pairs(pairs[300:], pairs[:300]), tmp_path, random)
    assert averaged < 0.3 and precision() > 0.8


def test_mean_average_precision_on_known_neighbours():
    angles = np.array([0, 0.1, 0.25, 0.45, 3])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    # Hits: (1 0 1), (1 0 1), none to find, (0 1 1) and (1 0 1), each of three to find.
    expected = np.mean([5 / 9, 5 / 9, 7 / 18, 5 / 9])
    assert mean_average_precision(vectors, list("aabaa"), 3) == pytest.approx(expected)


def test_evaluate_reports_neighbours_and_items_with_no_events(folder, capsys):
    assert main(["evaluate", "--data", str(folder), "--category", "Colour", "--k", "5"]) == 0
    tables = capsys.readouterr().out.split("\n\n")
    neighbours, unseen = (
        {line.split()[0]: line.split()[1:] for line in table.splitlines()[1:]}
        for table in (tables[-3], tables[-1])
    )
    assert list(neighbours) == ["text", "image", "video", "item2vec"]
    assert float(neighbours["item2vec"][1]) > 0.9 and neighbours["item2vec"][2] == "-"
    assert float(unseen["item2vec"][1]) > 0.75 > float(unseen["text"][1])
    assert main(["evaluate", "--data", str(folder), "--category", "color"]) == 1
    assert "did you mean 'colour'" in capsys.readouterr().err


def test_labels_do_not_leak_into_the_precision_of_neighbours(tmp_path):
    random = np.random.default_rng(0)
    items = [
        f"{n},c{n % 5}|s{n % 10},{' '.join(map(str, random.normal(size=8)))}" for n in range(500)
    ]
    (tmp_path / "items.csv").write_text("\n".join(["item_id,categories,vector", *items]))
    events = [f"{u},{u % 5 + 5 * random.integers(100)}" for u in range(150) for _ in range(8)]
    (tmp_path / "events.csv").write_text("\n".join(["user_id,item_id", *events]))
    import_files(tmp_path / "data", items=tmp_path / "items.csv", events=tmp_path / "events.csv")
    report = evaluate(tmp_path / "data", "last", 10, 0.1).content
    assert report.neighbours["item2vec"].category < 0.15
    assert report.neighbours["item2vec"].subcategory < 0.1
    assert report.unseen["item2vec"].auc().mean() > 0.7


def test_an_item_loses_its_vector_with_its_content_and_a_lost_file_can_be_sent_again(folder):
    image = content("red", "image", 1000)
    with Server(folder) as server:
        server.upsert({"item_id": "post", "image": content("blue", "image", 1000)})
        server.settle()
        eventually(lambda: len(readers(server)) == 3)
        readers(server)["image"].suspend()
        server.upsert({"item_id": "post", "image": image})
        media_path(folder, hashlib.sha256(image).hexdigest()).unlink()
        readers(server)["image"].resume()
        server.settle()
        assert ("post", "image") in marks(server) and not server.similar("post")
        server.upsert({"item_id": "post", "image": image})
        server.settle()
        assert topics(server.similar("post", 5)) == {"red"} and len(marks(server)) == 1


def test_later_items_stay_apart_when_training_had_one_of_their_kind():
    random = np.random.default_rng(0)
    texts, images = (unit(random.standard_normal((300, 96), np.float32)) for _ in range(2))
    items, layout = [Item(str(n)) for n in range(300)], InputLayout({"text": 96, "image": 96})
    parts = {"text": Part.whole(texts), "image": Part.of([images[0], *[None] * 299], 96)}
    projection = train_item2vec(layout, layout.inputs(items, parts), None, random)
    parts = {"text": Part.of([None] * 300, 96), "image": Part.whole(images)}
    vectors = projection.project(layout.inputs(items, parts))
    assert np.mean(vectors @ vectors.T > 0.9) < 0.01
