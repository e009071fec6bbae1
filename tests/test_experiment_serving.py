"""Experiments against a real server."""

import json
import shutil

import pytest

from palate.bundle import shelf
from palate.cli import main
from palate.records import key_of
from palate.storage.experiments import running_experiments
from palate.storage.served import read_served
from tests.server import Server, eventually, ids

USERS = [f"user-{number}" for number in range(30)]


@pytest.fixture
def command(data, capsys):
    def run(line):
        assert main(["experiment", *line.split(), "--data", str(data), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def wait_for(clients, *names):
    eventually(lambda: all(tuple(client.status().experiments) == names for client in clients), 20)


def test_feeds_are_split_measured_and_promoted(data, command):
    with Server(data, workers=2) as server:
        server.upsert("pin")
        settings = (data / "palate.toml").read_text()
        server.configure(
            f'{settings}\n[feeds.bold]\npinned = ["pin"]\nserved_hold_back_hours = 0\n'
        )
        command("start pins --feeds home bold")
        (experiment,) = running_experiments(data)
        arms = [experiment.arm_of(key_of(user)) for user in USERS]
        wait_for(clients := server.clients(), "pins")
        for client in clients:
            assert [client.feed(user)[0] == "pin" for user in USERS] == arms
        assert server.feed("")[0] != "pin"
    with Server(data) as server:
        assert [server.feed(user)[0] == "pin" for user in USERS] == arms
        for number in range(700):
            page = server.page(user := f"new-{number}", 5)
            shown = ids(page.items)
            acts = [("impression", item) for item in shown] + [("click", shown[1])] * (number % 2)
            acts += [("like", "pin")] * (shown[0] == "pin")
            common = {"user_id": user, "feed_id": page.feed_id}
            server.record(*(common | {"action": action, "item_id": item} for action, item in acts))
        server.erase("new-0")
        report = command("report pins")
        assert sum(report["users"]) == len(USERS) + 699 and report["verdict"]["winner"] == "bold"
        assert command("promote pins")["experiment"]["promoted"] == "bold"
        wait_for([server])
        eventually(lambda: all(server.feed(user)[0] == "pin" for user in USERS), 20)
        assert command("report pins")["users"] == report["users"]
    assert "# so that a test can ask twice" in (data / "palate.toml").read_text()


def test_bundles_are_split_and_promoted(data, command):
    (first,) = shelf.bundle_names(data)
    with Server(data, workers=2) as server:
        with shelf.new_bundle(data) as folder:
            shutil.copytree(shelf.bundle_folder(data, first), folder, dirs_exist_ok=True)
            (folder / "manifest.json").unlink()
            held = shelf.publish(data, folder, server.status().log_position, hold=True)
        command("start models --bundles current held")
        (experiment,) = running_experiments(data)
        wait_for(clients := server.clients(), "models")
        assert server.status().bundle == first
        gone = {server.feed(user)[0] for user in USERS}
        server.upsert(*({"item_id": item, "hidden": True} for item in gone))
        for client in clients:
            assert not any(gone.intersection(client.feed(user, 100)) for user in USERS)
        pages = list(read_served(data))
        assert {(page.arm, page.bundle) for page in pages} == {(0, first), (1, held)}
        assert all(page.arm == experiment.arm_of(key_of(page.user_id)) for page in pages)
        assert sum(command("stop models")["users"]) == len(USERS)
        wait_for(clients)
        command("promote models --arm held")
        eventually(lambda: server.status().bundle == held, 20)
        assert not gone.intersection(server.feed("user-1", 500))
    assert shelf.bundle_names(data) == [held, first]
