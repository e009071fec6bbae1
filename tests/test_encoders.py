"""Encoders, from `palate encoder add` to their vectors, on tiny models with random weights."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from palate.cli import main
from palate.encoders.pictures import read_picture
from palate.encoders.runtime import ItemModel
from palate.encoders.spec import Crop, read_spec
from palate.encoders.text import TextEncoder
from palate.errors import InputError, UnavailableError
from palate.records import Item, Items
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.training.encoders import export as encoder_export
from palate.training.encoders import text_adaptation
from palate.training.encoders.checks import agreement_of
from palate.training.encoders.samples import generated_pictures
from palate.training.encoders.shelf import all_encoders, installed_encoder
from palate.training.encoders.text_adaptation import adapted_encoder
from palate.training.neighbour_precision import mean_average_precision
from tests.tiny_models import tiny_clip, tiny_dinov2, tiny_text, tiny_timm

WORDS = [f"w{number}" for number in range(4200)]  # enough for the table to be quantised
TEXTS = ["", "w1", "w7 w9 and a title", "naïve 猫 🙂", " ".join(WORDS[:60]), " ".join(WORDS)]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny_text(tmp_path_factory.mktemp("models") / "bert", WORDS)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def palate(data, capsys):
    def run(*arguments, fails=False):
        assert main(["encoder", *map(str, arguments), "--data", str(data)]) == fails
        return capsys.readouterr()[fails]

    return run


def with_modules(folder, *kinds, **pooling):
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir()
    (folder / "Pooling/config.json").write_text(json.dumps(pooling))


def change(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def topic_texts(count, words, seed):
    random = np.random.default_rng(seed)
    topics = random.integers(8, size=count)
    return [" ".join(random.choice(WORDS[topic:800:8], words)) for topic in topics], topics


@pytest.mark.parametrize(
    ("kind", "pooling", "precision"),
    [("bert", "mean", "int8"), ("roberta", "cls", "fp32"), ("mpnet", "mean", "int8")],
)
def test_text_vectors_are_those_of_transformers(palate, data, kind, pooling, precision):
    from transformers import AutoModel, AutoTokenizer

    model = tiny_text(data / "model", WORDS, kind, initializer_range=0.1)
    modes = {
        "pooling_mode_cls_token": pooling == "cls",
        "pooling_mode_mean_tokens": pooling != "cls",
    }
    with_modules(model, "Transformer", "Pooling", "Normalize", **modes)
    assert 'text = "model"' in palate("add", model, "--precision", precision)
    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model)
    expected = []
    for text in TEXTS:
        tokens = tokenizer(text, truncation=True, max_length=128, return_tensors="pt")
        states = network(**tokens).last_hidden_state[0].detach()
        expected.append(states[0] if pooling == "cls" else states.mean(0))
    expected = torch.nn.functional.normalize(torch.stack(expected)).numpy()
    encoder = TextEncoder(data / "encoders/model", 2)
    vectors = encoder.encode(TEXTS)
    assert read_spec(data / "encoders/model").precision == precision
    assert vectors.dtype == np.float32 and encoder.encode([]).shape == (0, 32)
    np.testing.assert_allclose(vectors, expected, atol=1e-5 if precision == "fp32" else 0.01)
    assert np.array_equal(vectors[2:3], encoder.encode(TEXTS[2:3]))


def by_own_library(make, model, pictures):
    import timm
    from transformers import AutoImageProcessor, AutoModel

    if make is tiny_timm:
        network = timm.create_model(f"local-dir:{model}", pretrained=True).eval()
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
        features = network.forward_features(torch.stack(list(map(prepare, pictures))))
        return network.forward_head(features, pre_logits=True)
    prepared = AutoImageProcessor.from_pretrained(model)(pictures, return_tensors="pt")
    network = AutoModel.from_pretrained(model)
    if make is tiny_clip:
        return network.visual_projection(network.vision_model(**prepared).pooler_output)
    return network(**prepared).pooler_output


@pytest.mark.parametrize("make", [tiny_clip, tiny_dinov2, tiny_timm])
def test_picture_vectors_are_those_of_the_models_own_library(palate, data, tmp_path, make):
    model = make(tmp_path / "model")
    assert 'image = "eyes"' in palate("add", model, "--name", "eyes")
    folder = installed_encoder(data, "eyes", "image", pytest.fail)
    spec, files = read_spec(folder), generated_pictures(tmp_path, 8)
    assert spec.crop == Crop(36, 32) and spec.precision == ("fp32" if make is tiny_timm else "int8")
    pixels = np.stack([read_picture(file, spec.crop) for file in files])
    vectors = ItemModel(folder, 1).vectors(pixels)
    expected = by_own_library(
        make, model, [Image.fromarray(np.array(Image.open(f))) for f in files]
    )
    expected = torch.nn.functional.normalize(expected).detach().numpy()
    assert vectors.shape == (8, spec.length) and agreement_of(vectors, expected).least_cosine > 0.99


def test_preprocessing_that_cannot_be_followed_is_refused(palate, data):
    change(tiny_dinov2(data / "model") / "preprocessor_config.json", do_normalize=False)
    assert "cannot follow" in palate("add", "model", fails=True)


def test_agreement_sees_through_a_shared_direction():
    ours, theirs = 100 + np.random.default_rng(0).normal(size=(2, 48, 32))
    assert agreement_of(ours, theirs).cosine < 0.2 and agreement_of(ours, theirs).neighbours < 0.3
    assert agreement_of(ours, ours).neighbours == 1


def test_int8_is_dropped_if_it_loses_too_much(palate, data, bert, monkeypatch):
    monkeypatch.setattr(encoder_export, "_LEAST_INT8_COSINE", 1.1)
    assert "keeping fp32, since int8 loses too much" in palate("add", bert)
    palate("add", bert, "--name", "plain", "--precision", "fp32")
    assert len({read_spec(folder).fingerprint for folder in all_encoders(data)}) == 1


def test_int8_is_judged_on_given_or_stored_samples(palate, data, bert, tmp_path):
    texts, file = topic_texts(40, 9, 0)[0], tmp_path / "texts.txt"
    file.write_text("\n".join(texts[:3]))
    assert "give at least 24" in palate("add", bert, "--samples", file, fails=True)
    file.write_text("\n".join(texts[:30]))
    assert "22 of your samples" in palate("add", bert, "--samples", file)
    store = open_store(data)
    write(store, Items([Item(text, text) for text in texts]))
    store.local.sql.close()
    assert "32 of your samples" in palate("add", bert, "--name", "stored")
    generated_pictures(tmp_path, 30)
    assert "22 of your" in palate("add", tiny_clip(data / "clip"), "--samples", tmp_path)


def test_add_list_and_remove(palate, data, bert):
    assert "No encoder" in palate("list")
    palate("add", bert)
    assert palate("list").splitlines()[1].split() == ["bert", "text", "32", "int8", "0", str(bert)]
    assert "already" in palate("add", bert, fails=True)
    assert "cannot name" in palate("add", bert, "--name", "../up", fails=True)
    assert "has no encoder" in palate("remove", "..", fails=True)
    palate("remove", "bert")
    assert not any((data / "encoders").iterdir())


def test_a_model_is_added_once_and_found_without_its_source_or_libraries(data, bert):
    shutil.copytree(bert, data / "models/bert")
    said = []
    with ThreadPoolExecutor() as pool:
        arguments = data, "models/bert", "text", said.append
        calls = [pool.submit(installed_encoder, *arguments) for _ in range(2)]
    (folder,) = {call.result() for call in calls}
    assert sum("Adding" in line for line in said) == 1
    assert installed_encoder(data, str(bert), "text", said.append) != folder  # a namesake
    shutil.rmtree(data / "models")
    for name in ("bert", "encoders/bert", str(folder)):
        assert installed_encoder(data, name, "text", pytest.fail) == folder
    with pytest.raises(InputError, match="reads text"):
        installed_encoder(data, "bert", "image", pytest.fail)
    script = f"""
import pathlib, sys
from palate.encoders.text import TextEncoder
from palate.training.encoders.shelf import installed_encoder
TextEncoder(installed_encoder(pathlib.Path({str(data)!r}), "models/bert", "text", exit), 1)
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_hub_model_is_downloaded_or_said_to_be_unavailable(data, bert, monkeypatch):
    def download(name, local_files_only, **_):
        if local_files_only or name != "maker/small":
            raise OSError("no such model")
        return bert

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert installed_encoder(data, "maker/small", "text", print).name == "small"
    with pytest.raises(UnavailableError, match="no such model"):
        installed_encoder(data, "other/small", "text", print)
    with pytest.raises(InputError, match="not a folder"):
        installed_encoder(data, "./missing", "text", print)


def lose_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["embeddings.LayerNorm.bias"]
    save_file(weights, folder / "fewer", {"format": "pt"})
    (folder / "fewer").replace(folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: with_modules(folder, "Dense"), "Dense module"),
        (lambda folder: with_modules(folder, "Pooling", pooling_mode_max_tokens=True), "by max"),
        (lambda folder: change(folder / "config.json", auto_map={}), "code of its own"),
        (lambda folder: (folder / "config.json").write_text("{"), "not JSON"),
        (lambda folder: (folder / "model.safetensors").unlink(), "needs config.json and"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot load"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer"),
        (lose_a_weight, "lacks 1 weights"),
    ],
)
def test_a_bad_model_is_refused_and_leaves_nothing(palate, data, bert, spoil, message):
    spoil(shutil.copytree(bert, data / "model"))
    assert message in palate("add", data / "model", fails=True)
    assert not list(data.glob("encoders/*"))


def test_adaptation_finds_planted_topics_and_is_kept(data, bert, monkeypatch):
    monkeypatch.setattr(text_adaptation, "_RATE", 3e-3)  # these weights are not pretrained
    corpus, (unseen, topics) = topic_texts(400, 40, 1)[0], topic_texts(200, 30, 2)
    adapted = adapted_encoder(data, str(bert), corpus, 60, print)
    before, after = (
        mean_average_precision(TextEncoder(folder, 1).encode(unseen), topics, 10)
        for folder in (data / "encoders/bert", adapted)
    )
    assert after > before + 0.1
    assert adapted_encoder(data, "bert", [], 60, pytest.fail) == adapted


def test_adaptation_that_cannot_help_keeps_the_original(data, bert, monkeypatch):
    base, said = installed_encoder(data, str(bert), "text", print), []
    for count, words in ((20, 40), (400, 5)):
        corpus = topic_texts(count, words, 0)[0]
        assert adapted_encoder(data, "bert", corpus, 2, said.append) == base
        assert "200 different texts of 12 words" in said.pop()
    monkeypatch.setattr(text_adaptation, "_RATE", 0.0)
    kept = adapted_encoder(data, "bert", topic_texts(200, 20, 0)[0], 2, said.append)
    assert "stays as it was" in said.pop() and read_spec(kept) == read_spec(base)
