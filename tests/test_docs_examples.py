"""Every example of the manual runs, or is named here with the reason why it cannot."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

from palate.cli import parse
from palate.config import parse_settings
from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import DEMO, generate
from palate.ingest.importer import import_files
from palate.training.train import train
from tests.manual import PAGES, ROOT, Reader, examples, palate_arguments, text_of
from tests.media_files import picture
from tests.server import Server

# Palate's own commands among these are still parsed, and the Python is compiled.
NOT_RUN = {
    r"python3 -m venv|pip install": "needs a package index; test_packaging installs the wheel",
    r"make ": "CI itself is `make test-all`, and test_training runs the demo",
    r"python -m bench\.": "takes minutes, on data sets that are not distributed",
    r"docker compose": "needs Docker",
    r"^(grpcurl|ghz) ": "needs that program",
    r"^ray start": "needs several machines; tests/cluster/test_ray.py starts two nodes",
    r"confluent_kafka": "needs Kafka; tests/cluster/test_topics.py produces such records",
    r"feeds\.example\.com": "names another machine",
    r"encoder (add|remove)|teasers write": "downloads a model, or needs that download",
    r"--compare|--budget|palate simulate": "trains for minutes",
    r"evaluate .*--(feed|bundle)": "needs thousands of served pages; test_off_policy has them",
}
RUN_ELSEWHERE = {"docs/moving.md": "test_docs_moving.py"}
FROM_FILES = {
    "README.md",
    "docs/start.md",
    "docs/import.md",
}  # the rest start with a trained folder
RUNNABLE = {"console", "python", "toml"}
QUICK = '[encoder]\ntext = ""\n[ranker]\ntrees = 5\n[models]\nminutes = 0.02\n'


def reason_not_to_run(example):
    return next((why for form, why in NOT_RUN.items() if re.search(form, example.code)), None)


def to_run(page):
    return [e for e in examples(page) if e.language in RUNNABLE and not reason_not_to_run(e)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A small world in MovieLens's form, and a folder trained on it."""
    folder = tmp_path_factory.mktemp("manual")
    world = generate(replace(DEMO, items=300, users=120, events=2400), seed=0)
    made = write_files(world, tmp_path_factory.mktemp("world"))
    duckdb.connect().execute(f"""
        COPY (SELECT item_id[6:] AS movieId, title, categories AS genres FROM '{made.items}')
            TO '{folder}/movies.csv';
        COPY (SELECT user_id[6:] AS userId, item_id[6:] AS movieId,
                if(action = 'dislike', 1, 4.5) AS rating, timestamp FROM '{made.events}')
            TO '{folder}/ratings.csv'""")
    (folder / "sunset.jpg").write_bytes(picture(format="JPEG"))
    import_files(folder / "data", items=folder / "movies.csv", events=folder / "ratings.csv")
    (folder / "data" / "palate.toml").write_text(QUICK)
    train(folder / "data")
    return folder


@pytest.fixture(scope="module")
def shared_server(trained, tmp_path_factory):
    with Server(shutil.copytree(trained, tmp_path_factory.mktemp("shared") / "data")) as server:
        yield server


@pytest.mark.parametrize("page", [p for p in PAGES if p not in RUN_ELSEWHERE and to_run(p)])
def test_a_reader_can_follow_the_page(page, files, tmp_path, monkeypatch, request):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    if page in FROM_FILES:
        shutil.rmtree("data")
        Path("data").mkdir()
        Path("data/palate.toml").write_text(QUICK)
    with Reader(lambda: request.getfixturevalue("shared_server")) as reader:
        for example in to_run(page):
            reader.follow(example)


@pytest.mark.parametrize("page", PAGES)
def test_every_example_is_well_formed(page):
    for language, code in examples(page):
        assert language in RUNNABLE | {"json", "text"}, f"no test knows a block of {language!r}"
        if language == "toml":
            parse_settings(code.encode(), Path(page))
        elif language == "python":
            compile(code, page, "exec")
        elif language == "console" and (words := palate_arguments(code)[0]):
            parse(words)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_in_its_sentences_exist(page, capsys):
    text = text_of(page)
    for command in re.findall(r"`palate ([a-z][^`]*)`", text):
        with pytest.raises(SystemExit) as stopped:
            parse([*re.match(r"[a-z]+( [a-z]+)?", command)[0].split(), "--help"])
        described = capsys.readouterr().out
        assert stopped.value.code == 0, command
        assert all(option in described for option in re.findall(r"--[a-z-]+", command)), command
    for module in re.findall(r"python -m bench\.([a-z_.]*[a-z])", text):
        path = ROOT / "bench" / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module
    rules = text_of("Makefile") + text_of("clients/clients.mk")
    for target in re.findall(r"(?:`|\$ )make ([a-z-]+)", text):
        assert f"\n{target}:" in rules


def test_no_excuse_outlives_its_example():
    reasons = {reason_not_to_run(example) for page in PAGES for example in examples(page)}
    assert reasons >= set(NOT_RUN.values())
