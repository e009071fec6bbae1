"""The explainer: on planted scores, and from the settings through training to ExplainItem."""

import csv
from math import inf

import numpy as np
import pytest

from palate._ext.tables import DIMENSIONS
from palate.bundle.bundle import EXPLAINER_FOLDER
from palate.bundle.explainer.model import Explainer
from palate.bundle.explainer.reader import Evidence, Reader
from palate.bundle.explainer.sentences import quotable
from palate.bundle.shelf import bundle_folder
from palate.ingest.importer import import_files
from palate.records import Item, Review, key_of
from palate.storage.reviews import MAX_CHARACTERS, with_reviews
from palate.storage.store import Profile
from palate.training.models.explainer.privacy import identifies
from palate.training.models.explainer.requests import Scored
from palate.training.models.explainer.tables import save_tables
from palate.training.models.explainer.train import profiles_of, teach
from palate.training.train import train
from palate.v1.feed_pb2 import ExplainItemRequest
from tests.server import Server

ITEMS = 200
WORDS = "box strap zip cord lid tag clip hook seam lining pocket handle"
DRY = "It kept everything dry in the rain."
HIKER, PAINTER = [0, 2, 4], [1, 3, 5]  # what each kind of user has liked


def filler(random):
    return "The {} is beside the {} and the {}.".format(*random.choice(WORDS.split(), 3))


def tables(folder, items, reviews=()):
    """Even rows and odd rows lie apart in the ranker's spaces."""
    vector = ("i1", DIMENSIONS)
    fields = [("key", "i8"), ("engagements", "u4"), ("factors", *vector), ("content", *vector)]
    records, rows = np.zeros(len(items), fields), np.arange(len(items))
    records["key"] = [key_of(item.item_id) for item in items]
    records["factors"][rows, rows % 2] = records["content"][rows, 2 + rows // 2 % 4] = 100
    written = {review.user: with_reviews(b"", [review]) for review in reviews}
    assert save_tables(items, records, np.zeros(len(items), np.float32), written, folder)
    return written


def requests(score, users=400):
    random = np.random.default_rng(0)
    for user in range(users):
        rows, liked = random.choice(ITEMS, 12, False), (HIKER, PAINTER)[user // 8 % 2]
        yield Scored(user, b"", liked, rows, np.float32([score(liked, row) for row in rows]))


def is_dry(row):
    return row // 2 % 2 == 0


def is_red(row):
    return row // 4 % 2 == 0


def catalogue():
    return [
        Item(str(row), attributes={"colour": "red" if is_red(row) else "blue", "size": f"s{size}"})
        for row, size in enumerate(np.random.default_rng(1).integers(4, size=ITEMS))
    ]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """One sentence makes a hiker's score, and one attribute a painter's."""
    random, folder, reviews = np.random.default_rng(0), tmp_path_factory.mktemp("planted"), []
    for row in range(ITEMS):
        texts = [f"{filler(random)} {filler(random)}" for _ in range(5)]
        texts[random.integers(5)] += f" {DRY}" * is_dry(row)
        reviews += [Review(1 + 5 * row + n, key_of(str(row)), 0, 5, t) for n, t in enumerate(texts)]
    written = tables(folder, catalogue(), reviews)
    scored = requests(lambda liked, row: is_dry(row) if liked is HIKER else is_red(row))
    assert not teach(scored, profiles_of(written), inf, folder, print)
    return Explainer(folder), written, reviews


def test_each_user_is_shown_the_component_that_makes_their_score(planted):
    explainer, written, _ = planted
    rows = [row for row in range(ITEMS) if is_dry(row) and is_red(row)]
    hikers, painters = (
        [explainer.explain(Profile(), liked, row, profiles_of(written)) for row in rows]
        for liked in (HIKER, PAINTER)
    )
    assert all(1 <= len(set(picks)) == len(picks) <= 3 for picks in hikers + painters)
    # Three of an item's 13 components, drawn at random, have a given one 23% of the time.
    assert np.mean([Evidence(DRY) in picks for picks in hikers]) > 0.9
    assert np.mean([Evidence("red", "colour") in picks for picks in painters]) > 0.9


def test_a_review_that_is_gone_changed_or_the_viewers_own_is_not_quoted(planted):
    explainer, written, reviews = planted
    review = next(r for r in reviews if r.item == key_of("8") and DRY in r.text)
    edit = Review(review.user, review.item, 1, 5, f"Write to ann@example.com about it. {DRY}")

    def explain(own=b"", changed=None):
        profiles = {user: Profile(reviews=packed) for user, packed in (changed or written).items()}
        return explainer.explain(Profile(reviews=own), HIKER, 8, lambda users: profiles)

    assert Evidence(DRY) in explain()
    for picks in (
        explain(changed={user: packed for user, packed in written.items() if user != review.user}),
        explain(changed=written | {review.user: with_reviews(written[review.user], [edit])}),
        explain(own=written[review.user]),
    ):
        assert picks and not any("rain" in text or "@" in text for text, _ in picks)


def test_a_stranger_gets_evidence_and_an_item_newer_than_the_bundle_gets_none(planted):
    explainer, written, _ = planted
    assert explainer.explain(Profile(), [], 8, profiles_of(written))
    assert explainer.explain(Profile(), [ITEMS + 1], 8, lambda users: {})[0].attribute
    assert explainer.explain(Profile(), HIKER, ITEMS, profiles_of(written)) == []


def test_no_label_names_an_author_a_contact_or_a_single_item(tmp_path):
    def item(row):
        maker = f"maker{row % 4}"
        attributes = {"brand": maker, "help": f"desk{row % 4}@example.com", "sku": f"x{row}"}
        attributes |= {"posted_by": f"u{row % 4}", "price": f"{row}.99"}
        return Item(str(row), "", "", (f"c{row % 2}", f"own{row}"), maker, attributes=attributes)

    tables(tmp_path, [item(row) for row in range(40)])
    evidence, _ = Reader(tmp_path).components(7, profiles_of({}))
    assert evidence == [Evidence("c1", "category"), Evidence("7.99", "price")]


def test_it_declines_scores_that_the_components_do_not_explain(tmp_path):
    tables(tmp_path, catalogue())
    noise = np.random.default_rng(2)
    for scored, problem in (
        (requests(lambda liked, row: noise.normal()), "told nothing"),
        (requests(lambda liked, row: 1), "the same score"),
        (requests(lambda liked, row: is_red(row), users=20), "too few users"),
    ):
        assert problem in teach(scored, profiles_of({}), inf, tmp_path, print)


@pytest.mark.parametrize(
    "text",
    [
        "Write to ann.lee@example.org for more.",
        "Write to ann\N{FULLWIDTH COMMERCIAL AT}example for more.",
        "Ask ann (at) example (dot) org.",
        "A demo is at https://example.test/ann now.",
        "See annplays.com for a demo.",
        "See annplays.example/demo too.",
        "Ring +1 (555) 010-0199 after six.",
        "Ring 5550100199.",
        "More from @annplays soon.",
        "I am annplays on Instagram.",
        "Great strings. My name is Ann and I play bass.",
        "I\N{RIGHT SINGLE QUOTATION MARK}m Ann Lee, a teacher.",
        "hi, i'm ann and i play bass",
        "Ann here, with another review.",
        "My wife Ann loves it.",
        "I live at 12 Elm Road and it came in a day.",
        "It is sturdy. - Ann Lee",
        "It is sturdy. Thanks, Ann",
        "Others know me as ann_1984 around here.",
    ],
)
def test_a_review_that_may_name_its_writer_is_found(text):
    assert identifies(Review(key_of("ann_1984"), 1, 0, 5, text))


@pytest.mark.parametrize(
    "text",
    [
        "I am happy with it, and this is a bargain at $19.99.",
        "It fits my 2012 Strat.Comes with 10-46 strings.",
        "My wife loves it. Thanks for reading.",
        "It installs in an instant.",
    ],
)
def test_an_ordinary_review_is_not(text):
    assert not identifies(Review(key_of("ann_1984"), 1, 0, 5, text))


def test_only_whole_plain_sentences_are_quoted():
    first, second = "It costs $3.50 vs. the usual five.", "Mr. Lee's e.g. list is far too long!"
    odd = "Too short. It rings \x1b[2J like a bell. It is <b>very</b> loud indeed."
    assert list(quotable([first + second, odd, first], 32)) == [first, second]
    cut = f"{first} {'word ' * 290}. This one is cut off before its very end"[:MAX_CHARACTERS]
    assert len(cut) == MAX_CHARACTERS and list(quotable([cut], 32)) == [first]


def trained(root, **files):
    for kind, rows in files.items():
        with (root / f"{kind}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    import_files(data := root / "data", **{kind: root / f"{kind}.csv" for kind in files})
    (data / "palate.toml").write_text("[ranker]\ntrees = 15\n[models]\nexplainer = true\n")
    said = []
    return data, bundle_folder(data, train(data, said.append)), "\n".join(said)


def test_with_nothing_to_pick_it_is_skipped(tmp_path):
    events = [("user_id", "item_id"), *((f"u{n % 5}", n % 7) for n in range(30))]
    _, bundle, said = trained(tmp_path, events=events)
    assert "Skipped the explainer: no item has" in said
    assert not (bundle / EXPLAINER_FOLDER).exists()


def test_explain_item_quotes_reviews_until_their_writers_are_deleted(tmp_path):
    random, kinds, reviews = np.random.default_rng(0), ("drum", "flute", "harp", "banjo"), []
    for user in range(240):
        for item in random.choice(range(user % 4, 100, 4), 5, False):
            text = f"This {kinds[user % 4]} has a fine {random.choice(WORDS.split())}."
            text += " Ring me on 555 010 0199 today." * (user % 3 == 0)
            reviews.append((f"u{user}", f"i{item}", 5, f"{text} {filler(random)}"))
    header = ("user_id", "item_id", "rating", "text")
    data, bundle, said = trained(tmp_path, reviews=[header, *reviews])
    assert "The explainer's picks account for" in said
    kept = b"".join(file.read_bytes() for file in (bundle / EXPLAINER_FOLDER).iterdir())
    assert not any(word.encode() in kept for word in ("banjo", "beside", "pocket"))
    with Server(data) as server:

        def quoted(item):
            request = ExplainItemRequest(user_id="visitor", item_id=item)
            return [evidence.text for evidence in server.feeds.ExplainItem(request).evidence]

        server.act("visitor", "like", "i0", "i4")
        for item in ("i8", "i12", "i16", "i9"):
            fit = [text for _, of, _, text in reviews if of == item and "555" not in text]
            assert (texts := quoted(item))
            assert all(any(text in review for review in fit) for text in texts)
        first = quoted("i8")[0]
        writers = {user: first in text for user, item, _, text in reviews if item == "i8"}
        for user in filter(writers.get, writers):
            server.erase(user)
        assert quoted("i8") and first not in quoted("i8")
        for user in writers:
            server.erase(user)
        assert quoted("i8") == []
