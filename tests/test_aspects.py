"""DEAML, from a review's words to the features that a user is shown."""

import shutil

import numpy as np
import pytest
import torch
import xgboost
from scipy.sparse import csr_array

from palate._ext.aspects import INTERESTS, MAX_NODES, PRAISE, Picker
from palate._ext.tables import LEARNED
from palate.bundle.aspects.model import Aspects
from palate.bundle.bundle import ASPECTS_FOLDER, load_bundle
from palate.bundle.shelf import bundle_folder
from palate.bundle.spaces import unpacked
from palate.ingest.importer import import_files
from palate.records import Item, Review, key_of
from palate.storage.reviews import with_reviews
from palate.training.models.aspects.evidence import Evidence, Reviewed
from palate.training.models.aspects.features import Feature, find_features, read_mentions
from palate.training.models.aspects.train import fit_aspects
from palate.training.models.aspects.tree import arrange, is_a_facts, with_ancestors
from palate.training.models.material import Material
from palate.training.train import train
from tests.import_folder import T, delimited
from tests.reference.aspects import best_total, is_apart
from tests.server import Server

PARTS = ("battery", "screen", "keyboard", "speaker", "hinge", "webcam")
ITEMS, USERS = 40, 300
ONE = int(INTERESTS.searchsorted(1))
NO_ROWS = np.zeros(0, np.int32)


def picked(names, ends, qualities, most, interests=ONE):
    learned, nodes = np.zeros(1, LEARNED), np.flatnonzero(qualities)
    learned["interests"][0, : len(names)] = interests
    praises = np.array([(node, qualities[node]) for node in nodes], PRAISE)
    picker = Picker(names, ends, np.array([0, len(nodes)]), praises)
    return picker.pick(learned.tobytes(), np.zeros(1, np.int32), most)[0]


def test_two_children_beat_their_ancestor_where_greed_would_not():
    tree = ["food", "seafood", "shrimp", "oyster", "meat"], [5, 4, 3, 4, 5], [5, 4, 3, 3, 1]
    assert [picked(*tree, most) for most in (1, 2, 3)] == [
        ["food"],
        ["shrimp", "oyster"],
        ["shrimp", "oyster", "meat"],
    ]


def test_the_picks_are_those_of_brute_force():
    random = np.random.default_rng(0)
    for _ in range(300):
        size, most, depths = random.integers(1, 13), random.integers(1, 5), [0]
        while len(depths) < size:
            depths.append(random.integers(depths[-1] + 2))
        ends = [
            next((m for m in range(n + 1, size) if depths[m] <= depths[n]), size)
            for n in range(size)
        ]
        qualities = (4 * random.random(size) * (random.random(size) < 0.7)).astype(np.float32)
        interests = random.integers(ONE - 30, ONE + 30, size) * (random.random(size) < 0.9)
        nodes = picked(list(range(size)), ends, qualities, most, interests)
        utilities = INTERESTS[interests] * qualities
        assert is_apart(ends, nodes) and len(nodes) <= most
        assert list(utilities[nodes]) == sorted(utilities[nodes], reverse=True)
        assert utilities[nodes].sum() == pytest.approx(best_total(ends, utilities, most))


def test_unknown_rows_and_users_get_no_names_and_damaged_tables_are_refused():
    praises, learned = np.array([(0, 9)], PRAISE), bytes([ONE] * LEARNED.itemsize)
    picker, rows = Picker(["a"], [1], np.array([0, 1, 1]), praises), np.arange(-1, 3, dtype="i4")
    assert picker.pick(learned, rows, 3) == [[], ["a"], [], []]
    assert picker.pick(b"", rows, 3) == [[]] * 4
    for names, starts in (([], [0, 1]), (["a"], [0, 2]), (["a"], [0, 5, 1])):
        with pytest.raises(ValueError, match="do not fit"):
            Picker(names, [1] * len(names), np.array(starts), praises)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The tone is really great, but the price is too high.", {"tone": 1, "price": -1}),
        ("GREAT TONE!Low price", {"tone": 1, "price": 1}),
        ("The tone isn\N{RIGHT SINGLE QUOTATION MARK}t very good.", {"tone": -1}),
        ("Not a good tone. The price is not bad.", {"tone": -1, "price": 1}),
        ("I don't like the tone", {"tone": -1}),
        ("The tone of this amp is lovely. Good for the price.", {"tone": 1, "price": 1}),
        ("If you want good tone, pay the price.", {"tone": 0, "price": 0}),
        ("I wish the tone were warm.", {"tone": 0}),
        ("It is great. Tone, I can't judge.", {"tone": 0}),
        ("Poor battery-life, and a solid battery", {"battery life": -1, "battery": 1}),
        ("", {}),
    ],
)
def test_what_a_review_says_of_each_feature(text, expected):
    names = ["tone", "price", "battery", "battery life"]
    (found,) = read_mentions([Review(1, 1, 0, 5, text)], {n: at for at, n in enumerate(names)})
    assert {names[node]: sign for node, sign in found.items()} == expected


def test_names_things_and_words_of_few_people_are_not_features():
    common = "The knobs are great. I love this pedal. Great pedal, and the Fender is good."
    reviews = [Review(user, 1, 0, 5, common) for user in range(6)]
    reviews += [Review(9, 1, 0, 5, "The knob is bad.")]
    reviews += [Review(item % 4, item, 0, 5, "The flibber is great.") for item in range(40)]
    assert find_features(reviews) == [Feature("knobs", ("knobs", "knob"))]
    assert [f.name for f in find_features(reviews, {"pedal", "flibber"})] == ["knobs", "pedal"]


def descendants(hierarchy):
    names, ends = hierarchy.tree.names, hierarchy.tree.ends
    return {name: set(names[node + 1 : ends[node]]) for node, name in enumerate(names)}


def test_given_facts_make_one_tree_whatever_their_loops_and_second_parents():
    facts = [
        ("Shrimp", "is_a", "Seafood"),
        ("shrimp", "IsA", "animal"),
        ("oyster", "subclass of", "seafood"),
        ("seafood", "is a", "food"),
        ("food", "is a", "seafood"),
        ("oyster", "served with", "wine"),
    ]
    is_a, names = is_a_facts(facts), ("shrimp", "oysters", "wine", "food")
    features = with_ancestors([Feature(name, (name,)) for name in names], is_a)
    hierarchy = arrange(features, csr_array(np.eye(5, dtype=np.float32)), is_a)
    assert {name: under for name, under in descendants(hierarchy).items() if under} == {
        "food": {"seafood", "shrimp", "oysters"},
        "seafood": {"shrimp", "oysters"},
    }
    many = [Feature(f"w{n}x", (f"w{n}x",)) for n in range(400)]
    kept = with_ancestors(many, {f.name: f"{f.name} kind" for f in many})
    assert len(kept) == MAX_NODES and kept[-1] == Feature("w127x kind", ())


def test_without_facts_rare_features_go_under_the_common_ones_that_they_come_with():
    names = ["sound", "treble", "bass", "case", "zipper", "handle", "sound quality"]
    reviews = [[0]] * 200 + [[3]] * 200 + [[0, 1, 2]] * 30 + [[3, 4, 5]] * 30 + [[6]]
    named = csr_array([[node in own for node in range(7)] for own in reviews], dtype=np.float32)
    hierarchy = arrange([Feature(name, (name,)) for name in names], named, {})
    assert descendants(hierarchy)["sound"] == {"treble", "bass", "sound quality"}
    assert descendants(hierarchy)["case"] == {"zipper", "handle"}
    assert (hierarchy.credit == np.eye(7)).all()  # so praise for the zipper is none for the case


def test_neither_a_review_nor_an_uncounted_one_is_in_its_own_inputs():
    def inputs(first, last):
        reviews = [Review(n % 3, n % 4, n, 4, "") for n in range(12)]
        reviewed = Reviewed.of(reviews, [first, *[{0: 1}] * 10, last], 2, np.arange(4))
        evidence, place = Evidence(reviewed, np.arange(12) < 11, 4, 4), np.array([0, 11])
        of_item = evidence.of_items(reviewed.rows[place], place)
        return torch.hstack([*of_item[1:], *evidence.of_writers(place, np.zeros(2, bool))])

    assert torch.equal(inputs({0: 1}, {0: 1}), inputs({1: -1}, {0: -1, 1: 1}))


def is_good(item, part):
    return bool(np.random.default_rng([item, PARTS.index(part)]).integers(2))


def verdict(item, part):
    return f"The {part} is {'' if is_good(item, part) else 'not '}very good."


def laptop_reviews():
    """Each user cares for one part, and rates by it."""
    random = np.random.default_rng(0)
    for user in range(USERS):
        for step, item in enumerate(random.permutation(ITEMS)[:8].tolist()):
            own, other = PARTS[user % len(PARTS)], PARTS[random.integers(len(PARTS))]
            text = verdict(item, own) + verdict(item, other) * (random.random() < 0.3)
            text += " The zanzibar is great." * (user < 2)
            yield (
                f"user{user}",
                str(item),
                5 if is_good(item, own) else 2,
                text,
                T + 999 * step + user,
            )


def imported(root, rows, settings="", ranker="trees = 15", **files):
    header = "user_id", "item_id", "rating", "text", "timestamp"
    (root / "reviews.csv").write_text(delimited([header, *rows]))
    import_files(root / "data", reviews=root / "reviews.csv", **files)
    (root / "data" / "palate.toml").write_text(
        f"[ranker]\n{ranker}\n[models]\nminutes = 60\n{settings}"
    )
    return root / "data"


@pytest.fixture(scope="module")
def laptops(tmp_path_factory):
    root, said = tmp_path_factory.mktemp("laptops"), []
    (root / "graph.csv").write_text("head,relation,tail\nwebcam,is a,Extras\nspeaker,is a,Extras\n")
    # There are too few likes to train a ranker on. This one goes by DEAML alone.
    stars = np.linspace(-4, 0, 400)
    rows = xgboost.DMatrix(stars[:, None], stars, feature_names=["aspects_relative"])
    xgboost.train({"nthread": 1, "max_bin": 128}, rows, 10).save_model(root / "ranker.json")
    ranker = f"file = '{root / 'ranker.json'}'"
    data = imported(root, laptop_reviews(), ranker=ranker, graph=root / "graph.csv")
    return data, bundle_folder(data, train(data, said.append)), "\n".join(said)


def seen_by(aspects, reviews, liked=NO_ROWS):
    learned = np.zeros(1, LEARNED)
    vector = aspects.user(with_reviews(b"", reviews), liked, learned["interests"][0])
    rows = np.arange(len(aspects.items), dtype=np.int32)
    return unpacked(aspects.items) @ vector, aspects.features(learned.tobytes(), rows)


def item_numbers(folder):
    keys, rows = np.load(folder / ASPECTS_FOLDER / "keys.npy")
    numbers = {key_of(str(item)): item for item in range(ITEMS)}
    return [numbers[key] for key in keys[np.argsort(rows)].tolist()]


def test_a_new_writer_is_matched_by_their_words_and_told_only_what_is_so(laptops):
    _, folder, said = laptops
    aspects, items = load_bundle(folder).aspects, item_numbers(folder)
    assert "DEAML found 7 features" in said and "gave 2 of them a parent" in said
    assert sorted(aspects.tree.names) == sorted((*PARTS, "Extras"))
    orders = []
    for part in PARTS:
        own = [
            Review(0, key_of(str(item)), item, 5 if is_good(item, part) else 2, verdict(item, part))
            for item in range(6)
        ]
        scores, named = seen_by(aspects, own)
        good = np.array([is_good(item, part) for item in items])
        orders.append((scores[good][:, None] > scores[~good]).mean())
        assert np.mean([named[row][:1] == [part] for row in np.flatnonzero(good)]) > 0.8
        for item, names in zip(items, named, strict=True):
            meant = [("webcam", "speaker") if name == "Extras" else (name,) for name in names]
            assert all(any(is_good(item, each) for each in parts) for parts in meant)
    assert np.mean(orders) > 0.8


def test_likes_alone_give_a_vector_and_nothing_known_gives_none(laptops):
    aspects = load_bundle(laptops[1]).aspects
    assert seen_by(aspects, [], np.array([0, 3, 10**6], np.int32))[0].all()
    assert np.isfinite(seen_by(aspects, [Review(0, 77, 0, np.nan, "")])[0]).all()
    scores, named = seen_by(aspects, [], np.array([10**6], np.int32))
    assert not scores.any() and not any(named)


def test_the_bundle_holds_no_user_and_no_rare_word(laptops):
    content = b"".join(path.read_bytes() for path in (laptops[1] / ASPECTS_FOLDER).iterdir())
    assert b"zanzibar" not in content and b"user1" not in content
    assert not any(np.int64(key_of(f"user{n}")).tobytes() in content for n in range(USERS))


def test_reviews_alone_give_a_feed_that_follows_what_the_writer_cares_for(laptops, tmp_path):
    with Server(shutil.copytree(laptops[0], tmp_path / "data")) as server:
        pages = [server.page(f"user{user}", 5, explain=True) for user in range(30)]
    hits = [
        is_good(int(i.item_id), PARTS[n % 6]) for n, page in enumerate(pages) for i in page.items
    ]
    assert len(hits) == 150 and np.mean(hits) > 0.8
    named = [item for page in pages for item in page.items if item.reason.features]
    assert len(named) > 30
    for item in named:
        assert item.reason.text.startswith(f"You might be interested in {item.reason.features[0]}")
        assert all(is_good(int(item.item_id), f) for f in item.reason.features if f in PARTS)


def test_held_out_praise_waits_until_the_ranker_is_fitted_and_ratings_are_optional(tmp_path):
    known = [Review(key_of(u), key_of(i), t, np.nan, s) for u, i, _, s, t in laptop_reviews()]
    held = [Review(user, key_of("new"), T, np.nan, "Great battery.") for user in range(9)]
    items = [Item(name) for name in (*map(str, range(ITEMS)), "new")]
    material = Material(items, None, None, 3600, print, known, [known, held])
    finish, own = fit_aspects(material, tmp_path), known[:8]
    scores, named = seen_by(Aspects(tmp_path), own)
    assert scores[-1] == 0 and named[-1] == []
    good = np.array([is_good(item, "battery") for item in range(ITEMS)])
    assert scores[:-1][good].mean() > scores[:-1][~good].mean()
    finish()
    scores, named = seen_by(Aspects(tmp_path), own)
    assert scores[-1] != 0 and named[-1] == ["battery"]


@pytest.mark.parametrize(
    ("count", "text", "settings", "message"),
    [
        (100, None, "", "Skipped DEAML: it needs 200 reviews"),
        (400, "La batterie est très bonne.", "", "in English, and the reviews have 0"),
        (400, None, "aspects = false", ""),
    ],
)
def test_training_goes_on_without_it(tmp_path, count, text, settings, message):
    rows = [(u, i, r, text or s, t) for u, i, r, s, t in list(laptop_reviews())[:count]]
    data, said = imported(tmp_path, rows, settings), []
    assert load_bundle(bundle_folder(data, train(data, said.append))).aspects is None
    assert [message in line for line in said if "DEAML" in line] == [True] * bool(message)
