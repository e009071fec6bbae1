"""The checks in clients/clients.mk catch what they are for, in a copy of the checkout."""

import shutil
import subprocess

import pytest

from tests.clients.apps import ROOT, copy_checkout

TOOLS = "clients/tools/node_modules/.bin/buf", "clients/tools/bin/protoc-gen-go"


def make(folder, *words):
    command = ["make", "--file", "clients/clients.mk", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def checkout(tmp_path):
    passed, output = make(ROOT, *TOOLS)
    assert passed, output
    copy_checkout(tmp_path)
    for name in ("buf.yaml", "buf.gen.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("clients/tools/node_modules", "clients/tools/bin"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


def edit(checkout, old, new):
    path = checkout / "proto/palate/v1/feed.proto"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_field_may_be_added_to_a_release_but_not_renumbered(checkout):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@test.invalid"]
    for words in (["init"], ["add", "proto"], ["commit", "--no-gpg-sign", "-m", "Release"]):
        subprocess.run([*git, *words], cwd=checkout, check=True, capture_output=True)
    edit(checkout, "bool degraded = 4;", "bool degraded = 4; bool added = 99;")
    assert make(checkout, "breaking", "RELEASED_COMMIT=HEAD")[0]
    edit(checkout, "bool degraded = 4;", "bool degraded = 98;")
    passed, output = make(checkout, "breaking", "RELEASED_COMMIT=HEAD")
    assert not passed and '"degraded" on message "GetFeedResponse" was deleted' in output
    assert not make(checkout, "breaking", "RELEASED_COMMIT=no-such-commit")[0]


def test_a_change_needs_a_good_name_and_fresh_stubs(checkout):
    edit(checkout, "bool degraded = 4;", "bool degraded = 4; bool badName = 99;")
    passed, output = make(checkout, "lint-proto")
    assert not passed and "lower_snake_case" in output
    passed, output = make(checkout, "fresh-stubs")
    assert not passed and "feed.pb.go" in output and "run `make proto`" in output
