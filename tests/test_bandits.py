"""The bandits, through whole installations on a simulated clock."""

from itertools import count

import numpy as np
import pytest

from palate.evaluation.simulation.installation import Event, Installation
from palate.records import DAY, SECOND, Item, User, key_of
from palate.state.bandits.decks import writable_decks
from palate.storage.experiments import Arm, Experiment, save_experiments
from tests.server import Server, eventually, ids

START = 20_000 * DAY
ITEMS = [Item(f"item-{number}", created=START - 30 * DAY) for number in range(12)]


class Crowd:
    """Strangers, who click one item when they are shown it."""

    def __init__(self, palate):
        self.palate, self.now, self.numbers = palate, START, count()
        palate.upsert(ITEMS, START)

    def wait(self, seconds):
        self.now += int(seconds * SECOND)
        self.palate.tick(self.now)

    def visit(self, wanted, user="", size=1, feed="trending", gap=1.0, late=None):
        self.wait(gap)
        user = user or f"stranger-{next(self.numbers)}"
        page = self.palate.feed(user, self.now, size, feed)
        events = [Event(user, item, "impression", self.now, page.feed_id) for item in page.item_ids]
        clicks = [Event(user, wanted, "click", self.now, page.feed_id)] * (wanted in page.item_ids)
        if late is not None:
            late += clicks
        self.palate.record(events + (clicks if late is None else []), self.now)
        return wanted in page.item_ids

    def share(self, item, user="", feed="trending"):
        pages = (self.palate.feed(user, self.now, 1, feed) for _ in range(200))
        return np.mean([page.item_ids == [item] for page in pages])


@pytest.fixture
def crowd(tmp_path):
    (tmp_path / "palate.toml").write_text(
        "[feeds.trending]\nserved_hold_back_hours = 0\n"
        "[feeds.home]\nnewcomer_every = 1\nserved_hold_back_hours = 0\n"
    )
    with Installation(tmp_path, START, 0) as palate:
        yield Crowd(palate)


def calm(crowd, wanted="item-3", visits=150):
    for _ in range(visits):
        crowd.visit(wanted)


def burst(crowd, wanted, visits=300, **options):
    return [crowd.visit(wanted, gap=0.05, **options) for _ in range(visits)]


def test_a_burst_has_its_own_favourite_and_the_loyal_one_returns(crowd):
    calm(crowd)
    assert crowd.share("item-3") > 0.9 and not crowd.palate.bursting
    assert np.mean(burst(crowd, "item-7")[150:]) > 0.9 and crowd.palate.bursting
    calm(crowd, visits=30)
    assert crowd.share("item-3") > 0.9 and not crowd.palate.bursting


@pytest.mark.parametrize(("pause", "remembered"), [(12, True), (300, False)])
def test_a_bursts_counts_fade_with_the_calm_after_it(crowd, pause, remembered):
    calm(crowd)
    burst(crowd, "item-7", 500)
    calm(crowd, visits=pause)
    assert not crowd.palate.bursting
    while not crowd.palate.bursting:
        crowd.wait(0.05)
        crowd.palate.record([Event(f"x{crowd.now}", "", "search", crowd.now)], crowd.now)
    assert (crowd.share("item-7") > 0.7) == remembered


def test_late_rewards_go_to_the_state_that_served_them(crowd):
    calm(crowd)
    burst(crowd, "none", 100)
    late = []
    burst(crowd, "item-7", size=12, late=late)
    calm(crowd, visits=40)
    crowd.palate.record([event._replace(time=crowd.now) for event in late], crowd.now)
    calm(crowd, "item-3", 15)
    assert len(late) == 300 and crowd.share("item-7") < 0.05


def test_one_user_cannot_make_an_item_trend(crowd):
    calm(crowd)
    for _ in range(20):
        crowd.palate.record([Event("fan", "item-9", "like", crowd.now)] * 20, crowd.now)
        crowd.wait(1)
    assert crowd.share("item-9") < 0.1


def test_searches_do_not_reward_a_calm_feed(crowd):
    calm(crowd)
    for number in range(100):
        found = Event(f"seeker-{number}", "item-9", "click", crowd.now, query="nine")
        crowd.palate.record([found], crowd.now)
        crowd.wait(1)
    assert crowd.share("item-9") < 0.1


def test_each_cohort_of_newcomers_learns_its_own_favourite(crowd):
    wants = {(20, "f"): "item-2", (60, "m"): "item-8"}
    for number in range(200):
        for (age, gender), item in wants.items():
            crowd.palate.declare([User(user := f"{gender}-{number}", age, gender)])
            crowd.visit(item, user, feed="home")
    crowd.wait(3)
    for (age, gender), item in wants.items():
        crowd.palate.declare([User(gender, age, gender)])
        assert crowd.share(item, gender, "home") > 0.85


def test_the_arms_of_an_experiment_learn_apart(crowd, tmp_path):
    arms = tuple(Arm(name, "trending", "", 0.5) for name in "ab")
    save_experiments(tmp_path, [experiment := Experiment("test", "trending", arms, START)])
    users = [f"user-{number}" for number in range(400)]
    wanted = [f"item-{4 + experiment.arm_of(key_of(user))}" for user in users]
    for user, item in zip(users[:-10], wanted, strict=False):
        crowd.visit(item, user)
    assert len(set(wanted[-10:])) == 2
    assert all(
        crowd.share(item, user) > 0.9 for user, item in zip(users[-10:], wanted[-10:], strict=True)
    )


def test_the_decks_can_be_learned_again_from_the_log(tmp_path):
    def decks():
        return [
            (deck["keys"][: deck["count"]].tolist(), deck["rounds"][:, : deck["count"]].tolist())
            for deck in writable_decks(tmp_path)[0]
        ]

    with Installation(tmp_path, START, 0) as palate:
        calm(crowd := Crowd(palate))
        burst(crowd, "item-7")
        calm(crowd, visits=30)
        crowd.wait(5)
        before = decks()
    with Installation(tmp_path, crowd.now, 1):
        assert decks() == before and len(before[2][0]) == 12


def test_workers_agree_and_a_restart_keeps_what_was_learned(data):
    def favourite(client):
        return [client.feed("", 1, feed="trending") for _ in range(30)].count(["item-1234"])

    with Server(data, 2) as server:
        server.record(
            *({"user_id": f"u{n}", "item_id": "item-1234", "action": "click"} for n in range(80))
        )
        server.settle()
        assert [favourite(client) for client in server.clients()] == [30, 30]
    for damage in None, b"not what was saved":
        if damage:
            (data / "live" / "bandits.npz").write_bytes(damage)
        with Server(data) as server:
            server.settle()
            assert favourite(server) == 30


def test_strangers_follow_a_crowd_to_an_obscure_item(data, world):
    obscure = f"item-{np.setdiff1d(np.arange(2000), world.events.item)[0]}"
    with Server(data) as server:
        for number in range(200):
            page = server.page(user := f"stranger-{number}", feed="default")
            server.act(user, "impression", *ids(page.items), feed_id=page.feed_id)
            if obscure in ids(page.items) or number % 8 == 0:
                server.act(user, "click", obscure)
        eventually(lambda: sum(obscure in server.feed(feed="default") for _ in range(20)) >= 18, 5)
