"""One suite for the four second-pass models. Each user likes the items of one studio."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from time import monotonic

import numpy as np
import pytest
import torch

from palate._ext.features import FEATURES
from palate.bundle.second_pass import CANDIDATES, HISTORY, load_second_pass
from palate.records import Item
from palate.training.examples import GROUP_SIZE, Examples, is_checked
from palate.training.histories import Likes
from palate.training.loop import seeded
from palate.training.models.material import Graph, Material
from palate.training.models.second_pass import likes as second_pass_likes
from palate.training.models.second_pass import train as second_pass
from palate.training.models.second_pass.blend import fit_blend
from palate.training.models.second_pass.dkn import DKN
from palate.training.models.second_pass.entity_linking import Linker, words_of
from palate.training.models.second_pass.likes import Timelines, fit_on_likes
from palate.training.models.second_pass.mkr import MKR, CrossCompress
from palate.training.models.second_pass.ripplenet import RippleNet
from palate.training.models.second_pass.xdeepfm import CIN

STUDIOS = ("Alder Films", "Birch", "Cedar", "Dogwood")
ITEMS, USERS, LIKES = 80, 360, 7
NAMES = [f"item{row}" for row in range(ITEMS)] + list(STUDIOS)
TRIPLES = np.array([(row, 0, ITEMS + row % 4) for row in range(ITEMS)], np.int32)
TITLES = [f"A story by {STUDIOS[row % 4]}" for row in range(ITEMS)]
MODELS = ["xdeepfm", "dkn", "ripplenet", "mkr"]
MODES = ["successive", "joint", "alternate"]
NO_FEATURES = np.zeros((len(FEATURES), 128), np.float32)
ROWS = np.arange(128, dtype=np.int32)


@pytest.fixture(scope="module", autouse=True)
def quickly():
    """The planted pattern shows within a few dozen steps."""
    real, threads = second_pass_likes.fit_and_anneal, torch.get_num_threads()

    def fit(label, model, batch_loss, checked_loss, schedule):
        return real(label, model, batch_loss, checked_loss, schedule._replace(steps=30))

    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(second_pass_likes, "fit_and_anneal", fit)
        patch.setattr(second_pass_likes, "BATCH", 64)
        patch.setattr("palate.training.models.second_pass.requests.fit", fit)
        patch.setattr("palate.training.models.second_pass.requests.BATCH", 512)
        yield
    torch.set_num_threads(threads)


def world(say=print):
    random = np.random.default_rng(0)
    liked = np.array([random.permutation(ITEMS // 4)[: LIKES + 1] for _ in range(USERS)])
    liked = (liked * 4 + np.arange(USERS)[:, None] % 5 % 4).astype(np.int32)
    users, order = np.arange(USERS, dtype=np.int32), np.arange(USERS * LIKES)
    likes = Likes(users.repeat(LIKES), liked[:, :-1].ravel(), order, order)
    items = [Item(NAMES[row], TITLES[row], author_id=STUDIOS[row % 4]) for row in range(ITEMS)]
    rows = random.integers(ITEMS + 5, size=(USERS, GROUP_SIZE), dtype=np.int32)
    rows[:, 0] = liked[:, -1]
    histories = np.full((USERS, HISTORY), -1, np.int32)
    histories[:, :LIKES] = liked[:, -2::-1]
    features = np.zeros((USERS, GROUP_SIZE, len(FEATURES)), np.float32)
    features[..., FEATURES.index("age")] = random.choice([0, 1, 2, np.nan], rows.shape)
    offsets = np.zeros(rows.shape, np.float32)
    offsets[::3, -4:], rows[::3, -4:] = -np.inf, -1
    graph = Graph(TRIPLES, NAMES, ["made by"], implied=False)
    examples = Examples(features, offsets, users, USERS, rows, histories)
    return Material(items, likes, lambda: graph, 60, say), examples


def no_margins(examples):
    return np.zeros_like(examples.offsets)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    @cache
    def train(name, mode=""):
        folder, networks, real = tmp_path_factory.mktemp(name), [], second_pass.export
        material, examples = world()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(second_pass, "export", lambda *a: networks.append(a[0]) or real(*a))
            margins = no_margins(examples)
            assert second_pass.fit_second_pass(name, mode, material, examples, margins, folder)
        return load_second_pass(folder), networks[0]

    return train


def adjusted(served, history, rows=ROWS, count=CANDIDATES):
    scores = np.zeros(128, np.float32)
    served.adjust(history, rows, NO_FEATURES, scores, count)
    return scores


OTHER_MODES = [
    (model.__name__.lower(), mode)
    for model in (DKN, RippleNet, MKR)
    for mode in MODES
    if mode != model.own_training
]


@pytest.mark.parametrize("case", [(name,) for name in MODELS] + OTHER_MODES, ids="-".join)
def test_the_liked_studio_rises(trained, case):
    served, _ = trained(*case)
    for studio in range(4):
        scores = adjusted(served, list(range(40 + studio, 68, 4)))[:CANDIDATES]
        own = ROWS[:CANDIDATES] % 4 == studio
        assert (scores[own, None] > scores[~own]).mean() > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_the_export_equals_torch(trained, name):
    served, network = trained(name)
    network.table = None
    random, places = np.random.default_rng(1), np.arange(CANDIDATES)
    features = random.choice([0, 1, 5, np.nan], NO_FEATURES.shape).astype(np.float32)
    for history in ([], [3], random.integers(ITEMS + 1, size=HISTORY).tolist()):
        padded = torch.tensor([history + [ITEMS] * (HISTORY - len(history))])
        given = torch.from_numpy(features.T[None, places])
        expected = network(padded, torch.from_numpy(places)[None], given).detach()[0]
        found = served.logits(history, ROWS[places], features, places)
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_unknown_users_and_items(trained, name):
    served, _ = trained(name)
    assert np.isfinite(adjusted(served, [])).all()
    assert (adjusted(served, [ITEMS + 7]) == adjusted(served, [])).all()
    scores = adjusted(served, [1, 5, ITEMS + 7], ROWS + ITEMS - 10)
    assert scores[:10].all() and not scores[10:].any()
    for count in (0, 1):
        assert not adjusted(served, [1], count=count).any()
    assert not adjusted(served, [1], ROWS + ITEMS).any()
    assert served.paths([], 1) == served.paths([1], ITEMS + 7) == []
    assert bool(served.paths([1, 5], 9)) == (name == "ripplenet")


@pytest.mark.parametrize("name", MODELS)
def test_only_the_best_change_and_threads_agree(trained, name):
    served, _ = trained(name)
    before = np.random.default_rng(2).normal(size=128).astype(np.float32)

    def run(_):
        scores = before.copy()
        served.adjust([1, 5, 9], ROWS, NO_FEATURES, scores, 70)
        return scores

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(run, range(16))
    assert (first == others).all()
    assert set(np.flatnonzero(first != before)) == set(np.argsort(-before[:70])[:CANDIDATES])
    assert first.sum() == pytest.approx(before.sum(), abs=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_too_little_is_skipped(name, tmp_path):
    said = []
    material, examples = world(said.append)
    examples = examples._replace(users=np.ones_like(examples.users))
    assert not second_pass.fit_second_pass(
        name, "", material, examples, no_margins(examples), tmp_path
    )
    assert said[0].startswith("Skipped") and load_second_pass(tmp_path) is None


@pytest.mark.parametrize("name", MODELS[1:])
def test_an_empty_graph_and_no_titles_will_do(name, tmp_path):
    material, examples = world()
    graph = Graph(TRIPLES[:0], NAMES[:ITEMS], [], implied=True)
    material = material._replace(items=list(map(Item, NAMES[:ITEMS])), graph=lambda: graph)
    assert second_pass.fit_second_pass(name, "", material, examples, no_margins(examples), tmp_path)
    assert load_second_pass(tmp_path).paths([1, 5], 9) == []


def test_a_pass_that_adds_nothing_is_left_out(tmp_path):
    said = []
    material, examples = world(said.append)
    margins = 20 * (examples.rows % 4 == examples.rows[:, :1] % 4).astype(np.float32)
    margins[:, 0] += 20
    assert not second_pass.fit_second_pass("mkr", "", material, examples, margins, tmp_path)
    assert "weight is 0" in said[-1] and load_second_pass(tmp_path) is None


def test_checked_users_are_not_trained_on(tmp_path, monkeypatch):
    material, examples = world()
    seen = []
    monkeypatch.setattr(second_pass, "fit_on_requests", lambda *given: seen.append(given[2]))
    second_pass.fit_second_pass("xdeepfm", "", material, examples, no_margins(examples), tmp_path)
    assert not is_checked(examples.users[seen[0].numpy()]).any()


def test_the_blend_finds_the_true_weights():
    random = np.random.default_rng(0)
    margins, logits = random.normal(size=(2, 4000, 8)).astype(np.float32)
    order = np.argsort(-(0.7 * margins + 0.5 * logits + random.gumbel(size=margins.shape)))
    margins, logits = (np.take_along_axis(part, order, 1) for part in (margins, logits))
    blend = fit_blend(margins, logits, np.zeros_like(margins), np.ones(margins.shape, bool))
    assert blend[:2] == pytest.approx((0.5, 0.3), abs=0.05)


def test_a_history_is_before_its_like_and_without_it():
    likes = Timelines(np.array([0, 0, 1, 1, 1, 1]), np.array([1, 2, 3, 4, 3, 5]), 9)
    history = likes.batch(torch.tensor([0, 2, 4])).history
    assert history[:, :3].tolist() == [[9, 9, 9], [9, 9, 9], [4, 9, 9]]


@pytest.mark.parametrize("maps", [[1], [1, 3]])
def test_one_cin_map_is_a_factorisation_machine(maps):
    cin, fields = CIN(5, maps), torch.randn(7, 5, 4)
    cin.layers[0].weight.data = torch.ones(5, 5).triu(1).view(1, -1)
    expected = (fields.sum(1).square().sum(1) - fields.square().sum((1, 2))) / 2
    torch.testing.assert_close(cin(fields)[:, 0], expected)


def test_the_longest_name_is_linked():
    linker = Linker(["york", "York", "New York", "of"], first=1)
    assert linker.link(words_of("Duke of York in New York!")) == [-1, -1, 1, -1, 2, 2]


def test_dkn_ignores_order_and_padding(trained):
    _, network = trained("dkn")
    rows = torch.arange(8)[None]
    plain = network(torch.tensor([[1, 2, 7]]), rows)
    torch.testing.assert_close(network(torch.tensor([[7, ITEMS, 1, 2, ITEMS]]), rows), plain)


@pytest.mark.parametrize("entities", [True, False])
def test_dkn_places_new_items_by_their_entities_alone(entities):
    """Each title names another actor, and only the graph knows their studios."""
    actors, total = [f"actor{row}" for row in range(2 * ITEMS)], 2 * ITEMS
    triples = np.array([(total + row, 0, 2 * total + row % 4) for row in range(total)], np.int32)
    names = [*map(str, range(total)), *actors, *STUDIOS]
    likes = world()[0].likes
    with seeded():
        network = DKN(actors, triples, names)
        network.freeze_entities(np.random.default_rng(0).normal(size=(len(names), 32)))
        if not entities:
            network.linked.fill_(len(names))
        fit_on_likes(network, "successive", Timelines(likes.users, likes.rows, ITEMS), 60)
    new = torch.arange(ITEMS, total)
    logits = network(torch.arange(28).view(7, 4).T, new.expand(4, -1)).detach()
    own = new % 4 == torch.arange(4)[:, None]
    gaps = logits[own].view(4, -1, 1) - logits[~own].view(4, 1, -1)
    auc = (gaps.round(decimals=4).sign().mean() + 1) / 2
    assert auc > 0.9 if entities else auc == pytest.approx(0.5, abs=0.05)


def test_with_no_relations_a_ripple_is_the_mean_of_its_tails():
    network = RippleNet(ITEMS, TRIPLES, len(NAMES))
    network.relations.data.zero_()
    history = torch.tensor([[0, 1] + [ITEMS] * (HISTORY - 2)])
    for attention in network.spread(history, torch.tensor([[5]]))[2]:
        assert attention[0, 0].tolist() == [1 / 8] * 8 + [0] * (attention.shape[2] - 8)


def test_the_strongest_path_passes_through_the_studio(trained):
    served, _ = trained("ripplenet")
    for row in range(4):
        paths = served.paths([40, 41, 42, 43], row)
        assert paths[0].triples[0] == (f"item{40 + row}", "made by", STUDIOS[row])
        assert paths == sorted(paths, key=lambda path: -path.weight)


def test_the_cross_unit_matches_the_outer_product():
    unit, item, entity = CrossCompress(6), torch.randn(3, 6), torch.randn(3, 6)
    unit.of_entity.bias.data.zero_(), unit.of_item.bias.data.zero_()
    outer = item[:, :, None] * entity[:, None]
    expected = outer @ unit.of_entity.weight.T + outer.mT @ unit.of_item.weight.T
    torch.testing.assert_close(unit(item, entity), expected.mT)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", MODELS[1:])
def test_graph_steps_move_scores_unless_successive(name, mode, monkeypatch):
    moved = []

    def fit(label, network, batch_loss, checked_loss, schedule):
        request = torch.arange(HISTORY)[None] % ITEMS, torch.arange(8)[None]
        before, optimiser = network(*request), torch.optim.SGD(network.parameters(), 1)
        for _ in range(3):
            batch_loss().backward()
        optimiser.step()
        moved.append(not network(*request).equal(before))

    monkeypatch.setattr(second_pass_likes, "fit_and_anneal", fit)
    monkeypatch.setattr(second_pass_likes, "like_loss", lambda net, _: net.bias.weight.sum() * 0)
    second_pass.fit_graph_network(name, mode, world()[0], monotonic() + 0.2)
    assert moved == [mode != "successive"]
