"""Training and evaluation, from files to a served feed."""

import shutil
from dataclasses import replace
from urllib.request import urlopen

import numpy as np
import pytest

from palate.bundle.bundle import load_bundle
from palate.bundle.shelf import bundle_folder, bundle_names
from palate.cli import main
from palate.evaluation.metrics import Metrics
from palate.evaluation.offline import evaluate
from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import DEMO, generate
from palate.ingest.importer import import_files
from palate.storage.served import read_served
from palate.training.train import train
from tests.server import PALATE, STEADY, Server, eventually

SMALL_RANKER = "[ranker]\ntrees = 40\n"


def imported(root, settings=SMALL_RANKER, **texts):
    for kind, text in texts.items():
        (root / f"{kind}.csv").write_text(text)
    import_files(root / "data", **{kind: root / f"{kind}.csv" for kind in texts})
    (root / "data" / "palate.toml").write_text(settings)
    return root / "data"


@pytest.mark.parametrize(
    ("texts", "feed"),
    [
        ({"items": "item_id\na\nb\n"}, ["a", "b"]),
        ({"users": "user_id,age\nu,30\n"}, []),
        ({"events": "user_id,item_id\nu,a\n"}, ["a"]),
        ({"events": "user_id,item_id\nu,a\nu,b\nu,c\n"}, ["a", "b", "c"]),
        ({"events": "user_id,item_id,action\nu,a,impression\nu,b,dislike\n"}, ["a", "b"]),
        ({"items": "item_id,vector\na,[1]\n", "events": "user_id,item_id\nu,a\nv,z\n"}, ["a"]),
        ({"items": "item_id,categories,hidden\na,x,true\nb,x,true\n"}, []),
    ],
)
def test_next_to_no_data_trains_and_serves(tmp_path, texts, feed):
    said, data = [], imported(tmp_path, **texts)
    name = train(data, said.append)
    assert any(line.startswith("Skipped the ranker") for line in said)
    with Server(data) as server:
        assert server.status().bundle == name and sorted(server.feed("stranger")) == feed
        assert all(item not in server.similar(item) for item in feed)


@pytest.mark.parametrize("scorer", ["auto", "tl2cgen"])
def test_a_planted_sequence_is_learned_from_ids_alone(tmp_path, scorer):
    if scorer == "tl2cgen":
        pytest.importorskip("tl2cgen")
    starts = np.random.default_rng(0).integers(300, size=700)
    rows = [f"u{u},{(start + n) % 300}" for u, start in enumerate(starts) for n in range(10)]
    settings = f'[ranker]\ntrees = 20\nscorer = "{scorer}"\n[feeds.home]\n{STEADY}'
    data = imported(tmp_path, settings, events="\n".join(["user_id,item_id", *rows]))
    library = list(bundle_folder(data, train(data)).glob("ranker/*.so"))
    assert bool(library) == (scorer == "tl2cgen")
    with Server(data) as server:
        for user in range(20):
            assert server.feed(f"u{user}")[0] == str((starts[user] + 10) % 300)
        assert all(abs(int(item) - 150) < 10 for item in server.similar("150", 5))


def test_random_likes_cannot_be_predicted(tmp_path):
    """A leak from a held-out like into a source or a feature would show as skill."""
    rng = np.random.default_rng(0)
    rows = [
        f"u{rng.integers(1500)},{rng.integers(400)},{1_600_000_000 + 600 * number}"
        for number in range(20_000)
    ]
    said, data = [], imported(tmp_path, events="\n".join(["user_id,item_id,timestamp", *rows]))
    report = evaluate(data, "last", 10, 0.1, said.append)
    assert any("1.0 times as likely" in line for line in said)
    assert report.metrics["feed"].recall < 2 * 10 / 400


def test_the_feed_beats_last_weeks_most_popular_on_news(tmp_path):
    shape = replace(DEMO, titled=False, half_life_days=3, new_item_share=0.9, newcomer_share=0.3)
    import_files(tmp_path / "data", **write_files(generate(shape, 0), tmp_path)._asdict())
    (tmp_path / "data" / "palate.toml").write_text(SMALL_RANKER)
    report = evaluate(tmp_path / "data", "time", 10, 0.04)
    assert report.strangers and not bundle_names(tmp_path / "data")
    assert report.metrics["feed"].ndcg > 1.2 * report.metrics["popular last week"].ndcg


def test_evaluate_prints_the_feed_each_source_and_popularity(data, capsys):
    assert main(["evaluate", "--data", str(data), "--split", "last", "--k", "5"]) == 0
    table = capsys.readouterr().out.partition("coverage\n")[2].partition("\n\n")[0]
    ndcg = {line[:18].strip(): float(line.split()[-3]) for line in table.splitlines()}
    assert {"covisitation", "als", "trending", "popular last week"} < ndcg.keys() and ndcg[
        "feed"
    ] > 1.5 * ndcg["popular"]


def test_metrics_on_a_known_page():
    metrics = Metrics(3)
    metrics.add(["a", "x", "b", "c"], {"a", "b", "c", "d"})
    assert metrics.ndcg == pytest.approx(1.5 / (1.5 + 1 / np.log2(3)))
    assert (metrics.recall, metrics.shown) == (0.5, {"a", "x", "b"})


def test_the_demo_and_its_text_encoder(tmp_path):
    demo = [*PALATE, "demo", "--console", "127.0.0.1:0", "--visitors", "5"]
    with Server(tmp_path / "demo", command=demo) as server:
        url = next(line.split()[-1] for line in server.printed if line.startswith("The console"))
        assert b"<title>Palate" in urlopen(url).read()
        eventually(lambda: len({page.user_id for page in read_served(server.data)}) == 6)
        assert sum(" item-" in line for line in server.printed) == 10
        if any(line.startswith("Skipped text") for line in server.printed):
            pytest.skip("the default text encoder cannot be downloaded")
        server.upsert({"item_id": "new", "title": "Why my sourdough loaf will not rise"})
        server.settle()
        world = generate(DEMO, seed=0)
        assert [world.topic_of(item) for item in server.similar("new", 5)] == ["baking"] * 5
        encoder = bundle_folder(server.data, server.status().bundle) / "encoders" / "text"
    items = "item_id,title\ncat,Feeding a kitten\ncar,Changing a flat tyre\npet,Caring for cats\n"
    data = imported(tmp_path, '[encoder]\ntext = "model"\n', items=items)
    shutil.copytree(encoder, data / "model")
    train(data)
    with Server(data) as server:
        assert server.similar("cat") == ["pet", "car"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[ranker]\ntress = 3", "did you mean ranker.trees"),
        ("[feeds.home.sources]\ntrendng = 3", "did you mean feeds.home.sources.trending"),
        ("[feeds.home]\ntemperature = -1", "temperature"),
        ('[encoder]\ntext = "."', "config.json"),
        ("[ranker", "palate.toml"),
    ],
)
def test_bad_settings_name_the_cause(tmp_path, capsys, settings, words):
    data = imported(tmp_path, settings, items="item_id,title\na,A title\n")
    assert main(["train", "--data", str(data)]) == 1
    assert words in capsys.readouterr().err and not bundle_names(data)


def test_a_mistyped_folder_is_not_created(tmp_path, capsys):
    assert main(["train", "--data", str(tmp_path / "typo")]) == 1
    assert "palate import" in capsys.readouterr().err and not (tmp_path / "typo").exists()


def test_attributes_are_read_as_people_write_them(tmp_path):
    rows = [f'{n},{n * 3},"{n},50",{n if n % 4 else "NA"},{n % 5},page/{n}' for n in range(40)]
    header = "item_id,amount_paid,price,weight,shopId,link"
    data, said = (
        imported(tmp_path, items="\n".join([header, *rows]), events="user,item\nu,other"),
        [],
    )
    schema = load_bundle(bundle_folder(data, train(data, said.append))).facts.schema
    assert (schema.item_numbers, schema.item_tags) == (
        ("amount_paid", "price", "weight"),
        ("shopId",),
    )
    assert "1 items have events but are not in the catalogue, so no feed has them." in said
