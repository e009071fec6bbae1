"""Assignment, the file of experiments, and held bundles."""

import shutil

import numpy as np
import pytest

from palate.bundle import shelf
from palate.cli import main
from palate.errors import InputError, NotFoundError
from palate.records import keys_of
from palate.storage.experiments import (
    EXPERIMENTS_FILE,
    Arm,
    Experiment,
    running_experiments,
    save_experiments,
)


def experiment(shares=(0.5, 0.5), salt=0, name="test", feed="home", bundle="", stopped=0):
    arms = tuple(Arm(str(n), feed, bundle, share) for n, share in enumerate(shares))
    return Experiment(name, feed, arms, 1, stopped, salt)


def publish(data, hold=False, worse=False):
    with shelf.new_bundle(data) as folder:
        return shelf.publish(data, folder, 0, hold, worse)


@pytest.mark.parametrize("seed", range(5))
def test_both_forms_of_assignment_agree_and_follow_the_shares(seed):
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.ones(seed + 2)).tolist()
    split = experiment(shares, int(random.integers(-(2**63), 2**63)))
    users = np.append(random.integers(-(2**63), 2**63, 20_000), [0, -1, -(2**63), 2**63 - 1])
    arms = split.arms_of(users)
    assert arms.tolist() == [split.arm_of(user) for user in users.tolist()]
    assert np.bincount(arms, minlength=len(shares)) / len(arms) == pytest.approx(shares, abs=0.015)


def test_experiments_are_independent_even_with_near_salts():
    users = keys_of(f"user-{n}" for n in range(40_000))
    arms = [experiment(salt=salt).arms_of(users) for salt in (0, 1, 2, 3, 2**20, 2**47)]
    assert np.abs(np.corrcoef(arms) - np.eye(len(arms))).max() < 0.02


def test_the_file_holds_no_conflict_and_damage_is_named(tmp_path):
    assert running_experiments(tmp_path) == []
    running = experiment(bundle="a")
    save_experiments(tmp_path, [experiment(name="old", stopped=2), running])
    for words, other in {
        "running on home": experiment(),
        "already comparing bundles": experiment(feed="music", bundle="b"),
        "at most 8 arms": experiment([1 / 7] * 7, feed="music"),
    }.items():
        with pytest.raises(InputError, match=words):
            save_experiments(tmp_path, [running, other])
    assert running_experiments(tmp_path) == [running]
    good = (path := tmp_path / EXPERIMENTS_FILE).read_bytes()
    for content in b"", b"[]", b"\xff", good[:-20], good.replace(b"0.5", b"0.7"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            running_experiments(tmp_path)
    path.write_bytes(b'{"format_version": 2}')
    with pytest.raises(InputError, match="newer format"):
        running_experiments(tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_the_shelf_follows_a_plain_model(tmp_path, seed):
    random, order, held, compared = np.random.default_rng(seed), [], [], []
    for step in random.choice(["train", "hold", "choose", "compare"], 25):
        if step in ("train", "hold"):
            (held if step == "hold" else order).insert(0, publish(tmp_path, step == "hold"))
            order = order[:2] + [name for name in order[2:] if name in compared]
            held = held[:1] + [name for name in held[1:] if name in compared]
        elif order + held:
            name = str(random.choice(order + held))
            if step == "compare":
                compared = [name]
                save_experiments(tmp_path, [experiment(bundle=name)])
            else:
                shelf.make_current(tmp_path, name)
                (held if name in held else order).remove(name)
                order.insert(0, name)
        assert (shelf.bundle_names(tmp_path), shelf.held_bundle_names(tmp_path)) == (order, held)


def test_a_worse_bundle_does_not_replace_one_that_the_user_held(tmp_path):
    asked = publish(tmp_path, hold=True)
    _, worse = (publish(tmp_path, worse=True) for _ in range(2))
    assert shelf.held_bundle_names(tmp_path) == [asked, worse]
    newer = publish(tmp_path, hold=True)
    assert shelf.held_bundle_names(tmp_path) == [newer, worse] and not shelf.bundle_names(tmp_path)


def test_removing_a_promoted_bundle_rolls_back(tmp_path):
    first, second = publish(tmp_path), publish(tmp_path, hold=True)
    shelf.make_current(tmp_path, second)
    shutil.rmtree(shelf.bundle_folder(tmp_path, second))
    assert shelf.bundle_names(tmp_path) == [first]
    with pytest.raises(NotFoundError):
        shelf.make_current(tmp_path, second)


def test_nothing_is_pruned_while_the_experiments_cannot_be_read(tmp_path):
    (tmp_path / EXPERIMENTS_FILE).write_text("{")
    assert [publish(tmp_path) for _ in range(4)][::-1] == shelf.bundle_names(tmp_path)


def test_training_can_hold_its_bundle_back(tmp_path):
    (events := tmp_path / "events.csv").write_text("user_id,item_id\na,1\na,2\nb,1\nb,3")
    data = tmp_path / "data"
    assert main(["import", "--data", str(data), "--events", str(events)]) == 0
    assert main(["train", "--data", str(data), "--hold"]) == 0
    assert len(shelf.held_bundle_names(data)) == 1 and not shelf.bundle_names(data)
