"""Traits from search queries: what is kept, what is learned, and what is served."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from palate.bundle.inference import (
    QUERY,
    VOCABULARY_FILE,
    load_inference,
    open_guesses,
    word_numbers,
)
from palate.bundle.schema import group_of
from palate.errors import InputError
from palate.records import END_OF_TIME, EVENT, Erasure, Events, Merge, User, code_of, key_of
from palate.state.queries import MAX_QUERIES, queries_by_user, with_queries
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.training.dataset import Dataset, read_dataset
from palate.training.models.hura import train as hura
from palate.training.models.hura.lessons import padded
from palate.training.models.query_log import QueryLog

NOISE = [f"n{number}" for number in range(40)]
TELLING = {"f": "dress", "m": "razor", 20: "exams", 60: "pension"}


def searches(*entries):
    """From (user, query, time)."""
    table = np.zeros(len(entries), EVENT)
    users, queries, table["time"] = zip(*entries, strict=True)
    table["user"], table["searched"] = list(map(key_of, users)), True
    table["action"] = code_of("search")
    return Events(table.tobytes(), sorted(set(users)), [], ["search"], list(queries))


def packed(*queries):
    events = searches(*(("u", query, time) for time, query in enumerate(queries)))
    return with_queries(b"", queries_by_user([events])[key_of("u")])


def planted(count):
    """Users, and (user, query, time) with one telling query for gender and one for age."""
    random, users, entries = np.random.default_rng(0), [], []
    for number in range(count):
        age, gender = int(random.choice([20, 60])), str(random.choice(["f", "m"]))
        attributes = {"coin": str(random.integers(2))} | ({"pet": "cat"} if number < 50 else {})
        users.append(User(f"searcher-{number}", age, gender, attributes))
        words = [TELLING[age], TELLING[gender], *random.choice(NOISE, 3), f"{number}x"]
        for time, word in enumerate(random.permutation(words)):
            entries.append((f"searcher-{number}", f"{word} {random.choice(NOISE)}", time))
    return users, entries


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    users, entries = planted(500)
    folder, said, networks = tmp_path_factory.mktemp("inference"), [], []
    log, train = QueryLog(Dataset(records=[searches(*entries)])), hura.train_network

    def remembered(*arguments):
        networks.append(train(*arguments))
        return networks[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hura, "train_network", remembered)
        by_key = {key_of(user.user_id): user for user in users}
        hura.fit_inference(["gender", "age", "coin", "pet"], by_key, log, 600, folder, said.append)
    return load_inference(folder), np.load(folder / VOCABULARY_FILE), said, networks[0]


def guessed(inference, *queries):
    return {g.trait: g.value for g in open_guesses(None, inference.infer(packed(*queries)))}


def test_queries_are_bounded_and_merge_in_any_order():
    random = np.random.default_rng(0)
    entries = [("u", f"q{random.integers(60)} x", int(random.integers(50))) for _ in range(200)]
    parts = [queries_by_user([searches(*entries[at::4])])[key_of("u")] for at in range(4)]
    whole, folded = with_queries(b"", b"".join(parts)), b""
    for part in (*parts[::-1], parts[0], whole):
        folded = with_queries(folded, part)
    assert folded == whole and len(whole) == MAX_QUERIES * QUERY.itemsize
    assert len(packed("Red shoes", "red  SHOES!", "?!")) == QUERY.itemsize
    assert len(packed("word " * 500)) == QUERY.itemsize


def test_profiles_follow_writes_merges_and_erasures_as_the_log_does(tmp_path):
    store, (ann, visitor, bob) = open_store(tmp_path), map(key_of, ("ann", "visitor", "bob"))

    def stamp_after(record):
        store.put_profiles([(ann, store.profile(ann)._replace(tastes_stamp=7))])
        write(store, record)
        return store.profile(ann).tastes_stamp

    first = searches(("ann", "boots", 1), ("visitor", "hat", 5), ("bob", "tie", 2))
    assert stamp_after(first) == 0
    early = store.profile(ann).queries
    assert stamp_after(first) == 7
    assert stamp_after(Merge(visitor, ann, 9)) == 0
    write(store, Erasure(bob, 9))
    log = QueryLog(read_dataset(store))
    assert log.at(ann, END_OF_TIME) == store.profile(ann).queries != early == log.at(ann, 5)
    for gone in (visitor, bob):
        assert store.profile(gone).queries == log.at(gone, END_OF_TIME) == b""


def test_planted_traits_are_inferred_from_the_first_query_and_noise_seldom_answered(fitted):
    inference, *_ = fitted
    assert guessed(inference, "dress n1") == {"gender": "f"}
    both = guessed(inference, "n3 n4", "razor n9", "n5 n6", "pension n2")
    assert both == {"gender": "m", "age": "55 and over"}
    answered = [bool(guessed(inference, f"{a} {b}")) for a, b in pairwise(NOISE)]
    assert np.mean(answered) < 0.2
    assert inference.infer(b"") == inference.infer(packed("unheard of")) == b""


def test_traits_without_labels_or_skill_are_left_out_and_rare_words_too(fitted):
    inference, vocabulary, said, _ = fitted
    assert [trait.name for trait in inference.traits] == ["gender", "age"]
    assert "macro-F1" in said[0] and "majority" in said[0]
    assert said[2].startswith("Skipped inferring 'coin'") and "200 users" in said[3]
    assert len(vocabulary) == len(NOISE) + len(TELLING)


def test_the_export_equals_torch_and_attention_finds_the_telling_query(fitted):
    inference, vocabulary, _, served = fitted
    queries = packed("n1 n2", "n3", "n4 n5 unheard", "n6 n7", "dress n8", "n9 n10", "n11 n12")
    words = word_numbers(queries, vocabulary)
    with torch.no_grad():
        evidence, weights = served.model(padded([words, np.tile(words, (2, 1))]))
    shares = (evidence[0] * served.trust + served.model.log_priors).softmax(0)
    np.testing.assert_allclose(inference.probabilities(queries)[0], shares, atol=1e-5)
    assert weights[0, :7].sum() == pytest.approx(1) and abs(weights[0].argmax() - 4) <= 1


def test_what_was_declared_stands(fitted):
    inference, *_ = fitted
    inferred = inference.infer(packed("dress n1", "exams n2"))
    assert group_of(inference.completed(None, inferred)) == group_of(User("", 20, "f"))
    declared = User("u", gender="nonbinary", attributes={"pet": "cat"})
    assert inference.completed(declared, inferred) == User("u", 21, "nonbinary", {"pet": "cat"})
    assert inference.completed(declared, b"") == declared


def test_an_unknown_trait_is_refused_and_no_queries_leave_no_model(tmp_path):
    users, log, said = {1: User("u", 30, attributes={"car": "yes"})}, QueryLog(Dataset()), []
    with pytest.raises(InputError, match="did you mean 'car'"):
        hura.fit_inference(["cars"], users, log, 1, tmp_path, said.append)
    hura.fit_inference(["car"], users, log, 1, tmp_path, said.append)
    assert said[0].startswith("Skipped") and load_inference(tmp_path) is None
