"""Every optional model, from the settings through training to GetFeed."""

import shutil
from typing import get_args

import numpy as np
import pytest
import torch

from palate._ext.tables import SEARCH
from palate.bundle.bundle import load_bundle
from palate.bundle.sequences import GAPS, StepReader, Vocabulary
from palate.bundle.shelf import bundle_folder, bundle_names
from palate.cli import main
from palate.config import GraphModel
from palate.ingest.importer import import_files
from palate.onnx_models import open_model
from palate.records import SECOND
from palate.state.profiles import ENTRY
from palate.training.loop import seeded
from palate.training.models.sequence.network import SequenceNet, Served
from palate.training.tracing import traced
from palate.training.train import train
from palate.v1.admin_pb2 import GetUserRequest
from tests.server import STEADY, Server, eventually

ITEMS, USERS, STUDIOS = 120, 700, 12
SETTINGS = f"[ranker]\ntrees = 15\n[feeds.home]\nserved_hold_back_hours = 0\n{STEADY}"


def imported(root, events, header="user_id,item_id"):
    files = {
        "events": [header, *events],
        "items": ["item_id,title", *(f"{n},studio{n % STUDIOS} film{n}" for n in range(ITEMS))],
        "graph": ["head,relation,tail", *(f"{n},by,studio{n % STUDIOS}" for n in range(ITEMS))],
    }
    for kind, lines in files.items():
        (root / f"{kind}.csv").write_text("\n".join(lines))
    import_files(root / "data", **{kind: root / f"{kind}.csv" for kind in files})
    return root / "data"


def configure(data, models="", more=""):
    (data / "palate.toml").write_text(f'{SETTINGS}{more}[encoder]\ntext = ""\n[models]\n{models}\n')


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    """A user who clicks walks up the items, and one who watches walks down; some search first."""
    random, rows = np.random.default_rng(0), []
    for user, start in enumerate(random.integers(ITEMS, size=USERS)):
        action, step = [("click", 1), ("watch", -1)][user % 2]
        if user % 5 == 0:
            start = 60
            rows.append(f"u{user},,search,sixty")
        rows += [f"u{user},{(start + step * n) % ITEMS},{action}," for n in range(5)]
    return imported(tmp_path_factory.mktemp("walks"), rows, "user_id,item_id,action,query")


@pytest.fixture(scope="module")
def studios(tmp_path_factory):
    """Each user keeps to one studio."""
    random = np.random.default_rng(0)
    rows = [
        f"u{user},{user % STUDIOS + STUDIOS * film}"
        for user in range(USERS)
        for film in random.permutation(ITEMS // STUDIOS)[:5]
    ]
    return imported(tmp_path_factory.mktemp("studios"), rows)


def test_a_budget_finds_the_user_model_and_its_vector_follows_the_history(walks, tmp_path, capsys):
    data = shutil.copytree(walks, tmp_path / "data")
    configure(data, "minutes = 0.01", "sources.search = 0\n")  # too short for any other model
    assert main(["train", "--data", str(data), "--budget", "10m"]) == 0
    said = capsys.readouterr().out
    assert "[models]\n  sequence = true\n" in said and "No time is left to try graph" in said
    with Server(data) as server:
        for user, action, *items, expected in (
            ("up", "click", "29", "30", "31"),
            ("down", "watch", "31", "30", "29"),
        ):
            server.act(user, action, *items)
            first = server.page(user, explain=True).items[0]
            assert (first.item_id, first.source) == (expected, "sequence") and first.reason.text
        server.record({"user_id": "asker", "action": "search", "query": "Sixty"})
        assert server.feed("asker")[0] == "60"
        server.settle()
        up, down, asker = (
            np.array(server.admin.GetUser(GetUserRequest(user_id=user)).vector)
            for user in ("up", "down", "asker")
        )
        assert up.shape == asker.shape == (128,) and not np.allclose(up, down, atol=0.01)
        misses = server.status().taste_misses
        assert server.feed("down")[0] == "29" and server.status().taste_misses == misses
        server.upsert("new")
        server.act("up", "click", "new", "never heard of")
        assert "new" in server.everything("down") and len(server.feed("up")) == 20
        assert len(server.feed("stranger")) == 20
    assert main(["train", "--data", str(data)]) == 0
    assert "this bundle has no sequence model" in capsys.readouterr().out


def test_the_user_model_picks_only_what_is_on_show_and_runs_once_an_event(studios, tmp_path):
    data = shutil.copytree(studios, tmp_path / "data")
    configure(data, "sequence = true\nminutes = 0.02", "[actions]\nview = 0\n")
    with Server(data) as server:
        server.delete(*map(str, range(100)))
        sequence = load_bundle(bundle_folder(data, name := train(data))).sequence
        assert len(sequence.pick(np.ones(64, "f4"), np.zeros(0, "i4"), np.zeros(128, "i4"))) == 20
        eventually(lambda: server.status().bundle == name)
        server.settle()
        server.act("u1", "view", "110")
        server.settle()
        assert server.feed("u1") and server.status().taste_misses == 0


def test_the_user_models_export_equals_torch_and_no_step_sees_a_later_one(tmp_path):
    with seeded():
        net = SequenceNet(torch.randn(30, 64), 35, 3, GAPS).eval()
        for block in net.blocks:
            torch.nn.init.normal_(block.previous)
        steps = torch.stack([torch.randint(n, (1, 40)) for n in (35, 3, GAPS)], -1).int()
    served = Served(net)
    (path := tmp_path / "model.onnx").write_bytes(
        traced(served, {"steps": steps[:, :5]}, ["user"], {"steps": {1: "n"}})
    )
    with torch.no_grad():
        whole = net(steps)[0].numpy()
    for length in (1, 2, 40):
        last, mean = open_model(path, 1).run(None, {"steps": steps[:, :length].numpy()})[0]
        np.testing.assert_allclose(last, whole[length - 1], atol=1e-4)
        np.testing.assert_allclose(mean, whole[:length].mean(0), atol=1e-4)


def test_steps_put_a_query_before_what_it_found():
    history = np.zeros(3, ENTRY)
    history["time"], history["action"] = np.array([0, 7, 7]) * SECOND, [20, 10, 99]
    searches = np.array([(6, 7 * SECOND), (1234, 0)], SEARCH).tobytes()
    read = StepReader(Vocabulary(4, [10, 20], [5, 6])).read(history, np.array([2, 9, -1]), searches)
    assert read.steps.tolist() == [[2, 1, GAPS - 1], [6, 3, 3], [4, 0, 0], [4, 2, 0]]


@pytest.mark.parametrize("name", get_args(GraphModel))
def test_a_graph_is_a_source_of_the_feed(studios, tmp_path, name):
    data = shutil.copytree(studios, tmp_path / "data")
    configure(data, f'graph = "{name}"\nminutes = 1')
    train(data)
    with Server(data) as server:
        server.upsert("new")
        server.act("fan", "click", "new", "3", "15")
        page = server.page("fan", 8).items
        assert {int(item.item_id) % STUDIOS for item in page} == {3}
        assert "graph" in {item.source for item in page} and len(server.feed("stranger")) == 20


@pytest.mark.parametrize("name", ["xdeepfm", "dkn", "ripplenet", "mkr"])
def test_a_second_pass_mends_a_ranker_that_knows_nothing(studios, tmp_path, name):
    import xgboost

    from palate._ext.features import FEATURES

    data = shutil.copytree(studios, tmp_path / "data")
    blank = xgboost.DMatrix(np.zeros((2, len(FEATURES))), np.zeros(2))
    xgboost.train({}, blank, 1).save_model(data / "blank.json")
    configure(data, f'second_pass = "{name}"\nminutes = 0.2', "")
    settings = (data / "palate.toml").read_text().replace("trees = 15", 'file = "blank.json"')
    (data / "palate.toml").write_text(settings)
    assert load_bundle(bundle_folder(data, train(data))).second_pass
    with Server(data) as server:
        server.upsert("new")
        server.act("fan", "click", "new", "3", "15", "27")
        ranked = server.rank("fan", [*map(str, range(48, 72)), "new"])
        assert {item.item_id for item in ranked[:2]} == {"51", "63"} and len(ranked) == 25
        assert len({item.score for item in server.page("fan").items}) > 1
        assert len(server.feed("stranger")) == 20


def test_compare_sets_models_side_by_side_and_publishes_nothing(studios, tmp_path, capsys):
    data = shutil.copytree(studios, tmp_path / "data")
    configure(data, "minutes = 0.02")
    assert main(["evaluate", "--data", str(data), "--compare", "Sequence", "transh"]) == 0
    table = capsys.readouterr().out.split("\n\n")[-2].splitlines()[1:]
    rows = {line.split()[0]: line.split()[1:] for line in table}
    assert list(rows) == ["default", "sequence", "transh"] and not bundle_names(data)
    assert float(rows["default"][0]) > 0.3 and rows["default"][3] == "+0.0000"
    assert float(rows["sequence"][-2]) > float(rows["default"][-2]) > 0
    assert main(["evaluate", "--data", str(data), "--compare", "transx"]) == 1
    assert "did you mean trans" in capsys.readouterr().err


def test_models_with_too_little_to_learn_from_are_skipped(tmp_path):
    data, said = imported(tmp_path, ["u,1", "u,2", "v,1"]), []
    configure(data, 'sequence = true\nsecond_pass = "mkr"')
    bundle = load_bundle(bundle_folder(data, train(data, said.append, budget=60)))
    assert not (bundle.sequence or bundle.second_pass)
    for skipped in ("the user model", "mkr", "choosing"):
        assert any(line.startswith(f"Skipped {skipped}") for line in said)
