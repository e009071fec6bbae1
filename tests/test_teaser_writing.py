"""The reward model, the policy gradient, and `palate teasers`, on a tiny T5."""

import random
import shutil
from itertools import combinations, product

import numpy as np
import pytest
import torch

from palate.cli import main
from palate.config import Settings
from palate.ingest.calls import events_record
from palate.records import Erasure, Item, Items, ItemTeasers, Teasers, key_of, wall_clock
from palate.state.teasers import source_of, teaser_id_of
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.training.loop import seeded
from palate.training.teasers import decoding
from palate.training.teasers.network import Network
from palate.training.teasers.reward import Arm
from palate.training.teasers.reward_fitting import fit_reward
from palate.training.teasers.run import history_of
from palate.training.teasers.teaching import Teacher, policy_loss
from palate.training.teasers.writer import Writer, overlap, save_writer
from palate.v1.data_pb2 import RecordEventsRequest
from tests.tiny_models import tiny_t5

THINGS = ["kettle", "teapot", "mug", "spoon", "jug", "bowl"]
SHAPES = [
    "why this {} is lovely",
    "a dull {} for you",
    "here we have one more {}",
    "what your {} can do",
]
TEXT = "the {} is here for you, and it is lovely or dull."
WORDS = " ".join([*THINGS, *SHAPES, TEXT]).replace(",", "").replace(".", "").split()


def item(number):
    thing = THINGS[number % len(THINGS)]
    # Some titles bring a number and an offer from nowhere.
    title = SHAPES[number // 6 % 4].format(thing) + " 7 free" * (number % 11 == 0)
    return Item(
        f"{number}", title.capitalize(), TEXT.format(thing).capitalize() + "." * (number % 5)
    )


ITEMS = [item(number) for number in range(96)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_t5(tmp_path_factory.mktemp("t5"), WORDS, dropout_rate=0.0, num_layers=1)


@pytest.fixture(scope="module")
def taught(model):
    teacher = Teacher(Network(model), ITEMS)
    teacher.imitate(120, rate=0.02)
    return teacher


def saved(teacher, folder, weights=None):
    network = teacher.network
    if weights is None:
        weights = fit_reward([], teacher.gists).weights
    save_writer(folder, network.exported(), network.tokenizer, teacher.knowledge(weights))
    return Writer(folder)


def palate(data, *arguments):
    return main(["teasers", *map(str, arguments), "--data", str(data)])


def react(data, events):
    request = RecordEventsRequest(events=events)
    write(open_store(data), events_record(request, Settings().actions, wall_clock()))


def test_the_reward_model_learns_within_comparisons_and_not_between_them(taught, tmp_path):
    draws, comparisons = np.random.default_rng(0), []
    for number in range(60):
        # "Dull" is tried mostly on the appealing items, and yet always loses there.
        thing, appeal = ("kettle", 0.2) if number % 4 else ("spoon", 0.01)
        rates = {
            f"a lovely {thing}": appeal,
            f"a {'dull' if number % 4 else 'new'} {thing}": appeal / 2,
        }
        arms = zip(rates.items(), (500, 3000), strict=True)
        comparisons.append([Arm(t, shown, draws.binomial(shown, r)) for (t, r), shown in arms])
    weights = fit_reward(comparisons, taught.gists).weights
    texts = ["what a kettle can do for you", "A Lovely Kettle", "a dull kettle"]
    _, lovely, dull = scores = saved(taught, tmp_path, weights).scores(texts)
    assert np.exp(lovely - dull) == pytest.approx(2, rel=0.15)
    assert scores == pytest.approx([(taught.gists([t]) @ weights)[0] for t in texts], abs=0.05)
    assert not fit_reward([], taught.gists).weights.any()


def test_a_reward_model_short_of_time_learns_from_the_most_clicked_comparisons(taught, monkeypatch):
    slight = [Arm("a lovely mug", 50, 0), Arm("a dull mug", 50, 1)]
    clear = [Arm("a lovely mug", 50, 2), Arm("a dull mug", 50, 0)]
    weights, read = fit_reward([slight] * 900 + [clear] * 300, taught.gists, seconds=0)
    lovely, dull = taught.gists(["a lovely mug", "a dull mug"]) @ weights
    assert 0 < read <= 300 and lovely > dull
    monkeypatch.setattr("palate.training.teasers.reward_fitting._MOST_COMPARISONS", 3)
    weights, read = fit_reward([slight] * 9 + [clear] * 3, taught.gists)
    lovely, dull = taught.gists(["a lovely mug", "a dull mug"]) @ weights
    assert read == 3 and lovely > dull


@seeded()
def test_the_mean_sampled_gradient_is_the_enumerated_one(monkeypatch):
    monkeypatch.setattr(decoding, "MOST_WRITTEN", 2)
    table = torch.randn(5, 5, requires_grad=True)  # logits by the token before
    barred = torch.tensor([decoding.NEVER, 0, decoding.NEVER, 0, 0])
    payoffs = torch.randn(5, 5)
    once = np.arange(5) == 3
    allowed = (table + barred).masked_fill(torch.tensor(np.diag(once)), decoding.NEVER)
    chances = (allowed / decoding.TEMPERATURE).softmax(-1)
    expected = chances[0, decoding.END] * payoffs[decoding.END, decoding.START]
    for first, second in product((3, 4), (1, 3, 4)):
        expected = expected + chances[0, first] * chances[first, second] * payoffs[first, second]
    (exact,) = torch.autograd.grad(-expected, table)

    def step(places):
        return (table + barred).detach().numpy()[places]

    drafts = torch.tensor(decoding.draw(step, once, 20_000, 4, np.random.default_rng(0)))
    samples, rewards = drafts[:, 1:], payoffs[drafts[..., 0], drafts[..., 1]]

    def gradient(rewards):
        logits = (table + barred)[torch.nn.functional.pad(samples[..., :1], (1, 0))]
        repeats = torch.tensor(decoding.repeats(once, samples.numpy()))
        logits = logits.masked_fill(repeats, decoding.NEVER)
        return torch.autograd.grad(policy_loss(logits, samples, rewards), table)[0]

    assert exact.abs().max() > 0.1 and torch.allclose(gradient(rewards), exact, atol=0.01)
    assert not gradient(torch.full_like(rewards, 3.0)).any()


@pytest.mark.parametrize(
    "config", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}]
)
def test_onnx_steps_give_the_logits_of_the_original_model(tmp_path, config):
    from transformers import T5ForConditionalGeneration

    folder = tiny_t5(tmp_path / "t5", WORDS, **config)
    writer = saved(Teacher(Network(folder), ITEMS), tmp_path)
    batch = writer.batch([ITEMS[0], Item("short", text="A mug"), ITEMS[4]])
    places = np.random.default_rng(0).integers(len(batch.vocabulary), size=(3, 2, 20))
    step = writer.stepper(batch)
    found = np.concatenate([step(places[..., [n]]) for n in range(20)], 2)[:, 1]
    expected = T5ForConditionalGeneration.from_pretrained(folder)(
        input_ids=torch.tensor(batch.tokens),
        attention_mask=torch.tensor(batch.tokens > 0),
        decoder_input_ids=torch.tensor(batch.vocabulary[places[:, 1]]),
    ).logits.detach()[..., batch.vocabulary]
    assert np.allclose(found, expected.numpy() + batch.barred[:, None], atol=1e-4)


def test_policy_gradient_moves_the_writer_to_what_is_clicked(taught, tmp_path):
    def share(name):
        drafts = saved(taught, tmp_path / name, weights).drafts(ITEMS[:8], 20, draws)
        texts = [draft.text for each in drafts for draft in each]
        assert not any("7" in text or "free" in text for text in texts)
        return np.mean(["lovely" in text for text in texts])

    clicks = list(zip(SHAPES, (150, 15, 15, 15), strict=True))
    comparisons = [[Arm(shape.format(thing), 500, n) for shape, n in clicks] for thing in THINGS]
    weights, draws = fit_reward(comparisons, taught.gists).weights, np.random.default_rng(0)
    before, state = share("before"), {k: v.clone() for k, v in taught.network.state_dict().items()}
    taught.reinforce(weights, 20, rate=0.005)
    after = share("after")
    taught.network.load_state_dict(state)
    assert before < 0.45 and after > before + 0.25


@pytest.fixture
def data(taught, tmp_path):
    """With a writer that was trained before."""
    write(open_store(tmp_path), Items([*ITEMS[:40], Item("bare", "No text")]))
    saved(taught, tmp_path / "teasers")
    return tmp_path


def test_write_keeps_to_its_limits_and_gives_each_item_different_teasers(data, capsys):
    react(data, [{"user_id": "u", "item_id": "3", "action": "click"}])
    assert palate(data, "write", "--items", 2) == 0
    assert set(history_of(data, []).teasers) == {"3", "39"}
    assert "38 items are left" in capsys.readouterr().out
    assert palate(data, "write", "--minutes", 1e-9) == 0
    assert len(history_of(data, []).teasers) == 34
    assert palate(data, "write") == 0
    teasers = history_of(data, []).teasers
    assert len(teasers) == 40 and sum(len(texts) > 1 for texts in teasers.values()) > 10
    for item_id, texts in teasers.items():
        assert all(
            overlap(*pair) <= 0.6 for pair in combinations([item(int(item_id)).title, *texts], 2)
        )

    edited = Item("5", "A Title In Another Style", ITEMS[0].text)
    write(open_store(data), Items([edited]))
    assert palate(data, "write") == 0
    later = history_of(data, []).teasers
    assert later.pop("5") != teasers.pop("5") and later == teasers
    assert all(text.istitle() for text in history_of(data, []).teasers["5"])


def test_teasers_are_listed_and_removed_and_their_clicks_are_the_next_evidence(data, capsys):
    assert palate(data, "write") == 0
    history = history_of(data, [])
    assert history.evidence(ITEMS).kind == ""
    item_id, (first, *rest) = next(pair for pair in history.teasers.items() if len(pair[1]) > 1)
    title, draws = history.items[item_id].title, random.Random(0)
    react(
        data,
        [
            {"user_id": "u", "item_id": draws.choice(ITEMS).item_id, "action": "like"}
            for _ in range(600)
        ],
    )
    assert history_of(data, []).evidence(ITEMS).kind == "items' popularity"
    for text, action in (first, "click"), (title, "impression"):
        named = {"item_id": item_id, "teaser_id": history.id_of(item_id, text), "action": action}
        react(data, [named | {"user_id": f"{n}"} for n in range(121)])
    write(open_store(data), Erasure(key_of("0"), wall_clock()))
    evidence = history_of(data, []).evidence(ITEMS)
    assert evidence == ("teasers' clicks", [[Arm(first, 120, 120), Arm(title, 120, 0)]])
    capsys.readouterr()
    assert palate(data, "list", item_id) == 0
    assert f"{teaser_id_of(first)}      120     120  {first}\n" in capsys.readouterr().out

    assert palate(data, "remove", item_id, "--teaser", teaser_id_of(rest[0])) == 0
    assert history_of(data, []).teasers[item_id] == [first, *rest[1:]]
    assert palate(data, "write", "--again", "--items", 1, "--count", 1) == 0
    assert history_of(data, []).teasers[item_id] == [first]
    assert palate(data, "remove", item_id) == palate(data, "write") == 0
    assert history_of(data, []).teasers[item_id] == []
    assert palate(data, "remove", "--all") == 0
    assert history_of(data, []).teasers == {}


def test_a_teaser_that_did_worse_than_a_seldom_shown_title_is_not_kept(data):
    loser = "Nobody wants to read this"
    write(open_store(data), Teasers([ItemTeasers("0", source_of(ITEMS[0]), [loser])]))
    history = history_of(data, [])
    for text, shown, clicks in (loser, 200, 10), (ITEMS[0].title, 20, 9):
        named = {"item_id": "0", "teaser_id": history.id_of("0", text)}
        actions = ["click"] * clicks + ["impression"] * (shown - clicks)
        react(data, [named | {"user_id": f"{n}", "action": a} for n, a in enumerate(actions)])
    assert palate(data, "write", "0") == 0
    assert loser not in history_of(data, []).teasers["0"]


def test_write_trains_once_and_keeps_the_writer(model, tmp_path, capsys):
    write(open_store(tmp_path), Items(ITEMS))
    shown = [{"user_id": "u", "item_id": i.item_id, "action": "impression"} for i in ITEMS]
    react(tmp_path, shown * 5 + [each | {"action": "click"} for each in shown[:30]] * 4)
    copy = shutil.copytree(model, tmp_path / "model")
    assert palate(tmp_path, "write", "--model", copy, "--items", 1, "--minutes", 0.02) == 0
    assert "learned from items' CTR" in capsys.readouterr().out
    shutil.rmtree(copy)
    assert palate(tmp_path, "write", "--items", 1) == 0
    assert "Likelihood" not in capsys.readouterr().out
    assert len(history_of(tmp_path, []).teasers) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["write", "--count", 0], "--count"),
        (["write", "--minutes", "nan"], "above 0"),
        (["write", "nothing"], "no item 'nothing'"),
        (["write", "bare"], "lacks a title or a text"),
        (["write", "--model", "/no/such/folder"], "not a folder"),
        (["write", "--model", "{model}"], "needs 20"),
        (["remove"], "--all"),
        (["remove", "--teaser", "abc"], "no written teaser"),
    ],
)
def test_mistakes_are_named(model, tmp_path, capsys, arguments, message):
    write(open_store(tmp_path), Items([*ITEMS[:5], Item("bare", "No text")]))
    assert palate(tmp_path, *(str(each).format(model=model) for each in arguments)) == 1
    assert message in capsys.readouterr().err
