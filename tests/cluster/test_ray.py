"""Training on a two-node Ray gives what training on one machine does."""

import hashlib
import json
import os
import re
import shutil
import socket
import sys
from contextlib import chdir, closing
from pathlib import Path

import msgspec
import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from palate.bundle.shelf import bundle_folder
from palate.config import load_settings
from palate.encoders.spec import MODEL_FILE, SPEC_FILE, TOKENIZER_FILE, Crop, EncoderSpec
from palate.errors import InputError, PalateError, UnavailableError
from palate.ingest.importer import import_files
from palate.records import key_of
from palate.state.counters import ActionWeights
from palate.state.follower import Follower
from palate.storage.experiments import Arm, Experiment, save_experiments
from palate.storage.marks import marked_items
from palate.storage.media import media_path
from palate.storage.opening import open_store
from palate.training.batch.embedder import BatchEmbedder
from palate.training.batch.runner import batch_of, current_batch
from palate.training.batch.tastes import make_all_tastes
from palate.training.train import current_dataset, train
from tests.cluster.ray_nodes import on_loopback, two_nodes
from tests.media_files import clip, picture

ITEMS, USERS, TOPICS, NOW = 240, 200, 6, 1_500_000_000_000_000
SETTINGS = """
[encoder]
text = "words"
image = "looks"
video = "looks"

[ranker]
trees = 20
"""


def save_encoder(folder, graph, weights, **spec):
    """Written out by hand, as an export takes many seconds."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    folder.mkdir(parents=True)
    onnx.save(model, folder / MODEL_FILE)
    spec = EncoderSpec(source=folder.name, length=16, fingerprint=folder.name, **spec)
    (folder / SPEC_FILE).write_bytes(msgspec.json.encode(spec))


def add_encoders(data, random):
    text = """g (int64[1, n] item) => (float[1, 16] vector) {
        rows = Gather(weights, item)
        vector = ReduceMean<axes = [1], keepdims = 0>(rows)
    }"""
    image = """g (uint8[1, 16, 16, 3] item) => (float[1, 16] vector) {
        pixels = Cast<to = 1>(item)
        colour = ReduceMean<axes = [1, 2], keepdims = 0>(pixels)
        vector = MatMul(colour, weights)
    }"""
    words, looks = data / "encoders/words", data / "encoders/looks"
    save_encoder(
        words, text, random.normal(size=(300, 16)).astype("f4"), reads="text", max_tokens=8
    )
    weights = random.normal(size=(3, 16)).astype("f4") / 255
    save_encoder(looks, image, weights, reads="image", crop=Crop(16, 16))
    tokenizer = Tokenizer(models.WordLevel({str(word): word for word in range(300)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(words / TOKENIZER_FILE))


def use_ray(data, address):
    (data / "palate.toml").write_text(f'{SETTINGS}\n[cluster]\nray = "{address}"\n')


def profiles(data):
    store = open_store(data)
    return store.profiles([user for user, _ in store.stamps()])


def keeper_sweeps(data, name):
    (data / "live").mkdir(exist_ok=True)
    follower = Follower(data, open_store(data), ActionWeights(load_settings(data)), name, None)
    follower.fold(NOW)
    while follower.work():
        pass
    follower.arrivals.close()


@pytest.fixture(scope="module", autouse=True)
def ray_folder():
    with on_loopback() as folder:
        yield folder


@pytest.fixture(scope="module")
def ray_nodes(ray_folder):
    with two_nodes(ray_folder) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("imported"), np.random.default_rng(0)
    items = ["item_id,title,image,video"]
    for item in range(ITEMS):
        colour = tuple(random.integers(0, 255, 3).tolist())
        image, video = f"{item}.png" * (item < 40), f"{item}.mp4" * (item < 4)
        if image:
            (root / image).write_bytes(picture(colour)[: 60 if item == 7 else None])
        if video:
            (root / video).write_bytes(clip([colour] * 3))
        items.append(f"{item},{250 + item % TOPICS} {item},{image},{video}")
    events = ["user_id,item_id,timestamp"]
    for user in range(USERS):
        liked = user % TOPICS + TOPICS * random.choice(ITEMS // TOPICS, 16, replace=False)
        events += [f"u{user},{item},{1_490_000_000 + random.integers(10**6)}" for item in liked]
    for name, lines in ("items", items), ("events", events):
        (root / f"{name}.csv").write_text("\n".join(lines))
    import_files(data := root / "data", items=root / "items.csv", events=root / "events.csv")
    media_path(data, hashlib.sha256((root / "9.png").read_bytes()).hexdigest()).unlink()
    add_encoders(data, random)
    (data / "palate.toml").write_text(SETTINGS)
    return data


@pytest.fixture(scope="module")
def on_ray(imported, ray_nodes, tmp_path_factory):
    data, said = shutil.copytree(imported, tmp_path_factory.mktemp("on-ray") / "data"), []
    use_ray(data, ray_nodes.address)
    with chdir(data.parent):  # a relative path means nothing on the nodes
        name = train(Path("data"), said.append, now=NOW)
    return data, name, said


@pytest.fixture(scope="class")
def batch(on_ray):
    """A class's tests share one connection, as each starts new processes on the nodes."""
    with batch_of(on_ray[0], print):
        yield current_batch()


def test_the_bundle_and_the_marks_are_those_of_one_machine(imported, on_ray, tmp_path):
    local, (data, name, said) = shutil.copytree(imported, tmp_path / "data"), on_ray
    local_name = train(local, (lines := []).append, now=NOW)
    here, there = (
        json.loads((bundle_folder(*place) / "manifest.json").read_text())["checksums"]
        for place in [(local, local_name), (data, name)]
    )
    assert here == there and {"ranker/xgboost.ubj", "encoders/video/model.onnx"} < here.keys()
    assert set(lines) < set(said) and "Read the image of 38 items; encoded 38 anew." in said
    marks = [list(marked_items(open_store(each).media_index())) for each in (local, data)]
    assert marks[0] == marks[1] and {item for item, _, _ in marks[0]} == {"7", "9"}
    assert not any(profile.tastes_stamp for profile in profiles(local).values())


def test_both_nodes_work_and_every_kind_of_work_goes_to_them(on_ray):
    found = re.findall(r"On Ray, (.*): (\d+) task\(s\) on (\d+) node", "\n".join(on_ray[2]))
    tasks = {label: int(count) for label, count, _ in found}
    shared = ["encoding text", "encoding image", "encoding video", "making training rows"]
    assert all(tasks[label] == 2 for label in shared)
    assert tasks["training the ranker"] == tasks["making tastes"] == 1 and tasks["validating"]
    assert max(nodes for _, _, nodes in found) == "2"


def test_the_tastes_are_those_that_a_keeper_makes(imported, on_ray, tmp_path):
    (data, name, said), swept = on_ray, shutil.copytree(imported, tmp_path / "data")
    shutil.copytree(data / "bundles", swept / "bundles")
    keeper_sweeps(swept, name)
    assert profiles(data) == profiles(swept) and f"Made the tastes of {USERS} users." in said
    assert all(profile.tastes for profile in profiles(data).values())


class TestConnected:
    def test_tastes_pass_over_users_of_a_newer_item_or_another_bundle(
        self, batch, imported, on_ray, tmp_path, monkeypatch
    ):
        monkeypatch.setattr("palate.training.batch.tastes._SHARD_USERS", 1)
        data, name = shutil.copytree(imported, tmp_path / "data"), on_ray[1]
        shutil.copytree(on_ray[0] / "bundles", data / "bundles")
        (late := tmp_path / "late.csv").write_text("user_id,item_id\nlate,3\nlate,newer\n")
        import_files(data, events=late)
        arms = Arm("old", "home", "000000-old", 0.5), Arm("new", "home", "", 0.5)
        save_experiments(data, [experiment := Experiment("bundles", "home", arms, NOW)])
        late_user = key_of("late")
        assert experiment.arm_of(late_user) == 1
        expected = {user for user in profiles(data) if experiment.arm_of(user)} - {late_user}
        assert make_all_tastes(data, name) == len(expected)
        made = {user: profile for user, profile in profiles(data).items() if profile.tastes_stamp}
        assert made == open_store(on_ray[0]).profiles(list(expected))

    def test_cached_embeddings_are_not_sent_again(self, batch, on_ray):
        data, name, _ = on_ray
        items = list(current_dataset(data).items.values())
        folder = bundle_folder(data, name) / "encoders/text"
        with closing(BatchEmbedder(data, "text", folder)) as embedder:
            assert len(embedder.embed(items).vectors) == ITEMS
        assert not embedder.encoded and "encoding text" not in batch.tally

    def test_a_task_whose_process_dies_runs_again_and_order_is_kept(self, batch, tmp_path):
        def work(flag, numbers, shard):
            if shard == [3] and not os.path.exists(flag):  # noqa: PTH110
                Path(flag).touch()
                os._exit(1)
            return numbers[shard[0] : shard[0] + 1], numbers.flags.writeable

        common = str(tmp_path / "died"), np.arange(100_000) * 2
        results = list(batch.map("testing", work, common, ([each] for each in range(9))))
        assert [int(part[0]) for part, _ in results] == list(range(0, 18, 2))
        assert (tmp_path / "died").exists()
        assert all(part.flags.writeable and not writeable for part, writeable in results)

    def test_errors_name_their_cause(self, batch, monkeypatch):
        def refuse():
            raise InputError("a plain reason")

        with pytest.raises(InputError, match=r"^a plain reason$"):
            batch.call("testing", refuse)
        with pytest.raises(UnavailableError, match=r"No module named 'absent'.*its train and ray"):
            batch.call("testing", __import__, "absent")
        monkeypatch.setattr("palate.training.batch.on_ray._RETRIES", 0)
        with pytest.raises(UnavailableError, match=r"Ray gave up on testing \(The worker died"):
            batch.call("testing", os._exit, 1)

    def test_a_task_that_no_node_can_run_does_not_wait_for_ever(self, batch, monkeypatch):
        monkeypatch.setattr("palate.training.batch.on_ray._PATIENCE_SECONDS", 0.2)
        monkeypatch.setattr(batch, "threads", 64)  # as if the largest node had gone
        with pytest.raises(UnavailableError, match="no node left with the 64 CPU"):
            batch.call("testing", int)

    def test_a_node_with_another_palate_or_none_is_named(self, batch, ray_nodes, tmp_path):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("palate.training.batch.on_ray.code_digest", lambda: "newer")
            with pytest.raises(PalateError, match=r"node node-\d has another build of Palate"):
                batch.call("testing", int)
        (tmp_path / "palate.py").write_text("raise ImportError('it is not installed')")
        ray_nodes.add(PYTHONPATH=str(tmp_path))
        with pytest.raises(PalateError, match=r"node-3 cannot import Palate \(it is not installed"):
            type(batch)()
        ray_nodes.remove_last()


@pytest.mark.parametrize("address", ["local", "auto", "ray://127.0.0.1:10001", "127.0.0.1"])
def test_palate_starts_no_ray_and_looks_for_none(address, tmp_path):
    use_ray(tmp_path, address)
    with pytest.raises(InputError, match="HOST:PORT"), batch_of(tmp_path, print):
        pass


def test_an_address_where_nothing_answers_is_refused_before_any_work(imported, tmp_path):
    data, said = shutil.copytree(imported, tmp_path / "data"), []
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        use_ray(data, address := f"127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(UnavailableError, match=f"no Ray answers at {address}"):
            train(data, said.append)
    assert not said


def test_without_an_address_ray_is_not_imported(imported, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("palate.training.batch.on_ray")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "ray", None)
    with batch_of(imported, print):
        assert list(current_batch().map("testing", divmod, (7,), [2, 3])) == [(3, 1), (2, 1)]
    use_ray(tmp_path, "127.0.0.1:1")
    with pytest.raises(InputError, match=r"install palate\[ray\]"), batch_of(tmp_path, print):
        pass
