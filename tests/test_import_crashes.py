"""An import is all or nothing, whenever it fails."""

import signal
import subprocess
import sys

import pytest

from palate.records import key_of
from palate.state.writes import finish_interrupted_import
from palate.storage.opening import open_store
from tests.import_folder import Folder, T, delimited

ROWS = [(f"u{number % 50}", f"i{number}", T + number) for number in range(45_000)]
EVENTS = delimited([("user_id", "item_id", "timestamp"), *ROWS])

# Runs the command, which gets kill -9 as it enters one of the steps of a write for the second time.
KILLED_IMPORT = """
import itertools, os, signal, sys
from palate.cli import main
from palate.state import writes

method, calls = getattr(writes, sys.argv[1]), itertools.count()

def dying(*arguments):
    if next(calls):
        os.kill(os.getpid(), signal.SIGKILL)
    return method(*arguments)

setattr(writes, sys.argv[1], dying)
main(sys.argv[2:])
"""


@pytest.fixture
def folder(tmp_path, capsys):
    return Folder(tmp_path, capsys)


def kill_import(folder, method):
    path = folder.root / "events.csv"
    path.write_text(EVENTS)
    command = [sys.executable, "-c", KILLED_IMPORT, method, "import"]
    process = subprocess.run([*command, "--data", folder.data, "--events", path], check=False)
    assert process.returncode == -signal.SIGKILL
    finish_interrupted_import(folder.data, open_store(folder.data))


def test_a_kill_before_the_commit_leaves_nothing(folder):
    kill_import(folder, "stage")
    assert folder.events == folder.history("u0") == []
    folder.load(events="user_id,item_id\nann,a")
    assert len(folder.events) == 1
    assert not (folder.data / "import.tmp").exists()


def test_a_kill_after_the_commit_loses_nothing(folder):
    kill_import(folder, "unstage")
    assert len(folder.events) == len(ROWS)
    for user in range(50):
        assert folder.history(f"u{user}") == [key_of(item) for _, item, _ in ROWS[user::50]]
    assert "Imported nothing new" in folder.load(events=EVENTS)


def test_a_bad_row_deep_in_a_file_leaves_nothing(folder):
    lines = EVENTS.splitlines()
    lines[39_999] = "u1,i1,noon"
    message = folder.refuse(items="item_id\na", users="user_id\nu1", events="\n".join(lines))
    assert "line 40000: timestamp 'noon'" in message
    assert open_store(folder.data).profile(key_of("u1")).declared == b""
