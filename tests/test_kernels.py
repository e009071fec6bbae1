"""The request's kernels against their NumPy references, on random catalogues."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import astuple, replace

from palate._ext.covisitation import count_links
from palate._ext.features import FEATURES, Gatherer
from palate._ext.merge import Merger
from palate._ext.neighbours import nearest
from palate._ext.tables import LEARNED, SEARCHED, STRENGTHS, TASTES, THUMB_UP, quantised
from palate.bundle.bundle import Bundle, Facts
from palate.bundle.spaces import packed
from palate.config import Quotas
from palate.records import DAY, code_of
from palate.state.profiles import ENTRY
from palate.state.tastes import TasteMaker
from tests.random_state import NOW, WEIGHTS, RandomState
from tests.reference import covisitation, features, merge, tastes
from tests.reference.viewer import SHORT_TERM, CueFinder, Finder, unit_vectors, view

RADIUS, CONFIDENCE = 0.2, 5


@pytest.fixture(scope="module", params=range(12))
def state(request):
    return RandomState(request.param)


def tastes_of(state):
    facts = Facts(taste_radius=RADIUS, als_confidence=CONFIDENCE, als_rows=state.count)
    return TasteMaker(state.columns, Bundle(facts=facts), WEIGHTS).make(state.viewer)


def vectors(state, count):
    """Some are zero."""
    return packed(state.rng.standard_normal((count, 64)) * (state.rng.random((count, 1)) < 0.8) / 4)


def learn(state):
    """Gives most users vectors and picks."""
    if state.rng.random() < 0.3:
        return None
    learned = np.zeros(1, LEARNED)
    learned["upcoming"], learned["lasting"], learned["graph"], learned["aspects"] = vectors(
        state, 4
    )
    learned["normaliser"] = state.rng.normal()
    rows = np.append(np.arange(state.count), [-1] * 128)
    learned["picks"] = [state.rng.permutation(rows)[:128] for _ in range(2)]
    state.viewer.learn(learned.tobytes())
    return learned[0]


def users(state):
    """Loads each random user into the state's one viewer, so that leftovers would show."""
    find, cues = Finder(state.columns), CueFinder(state.bundle)
    for _ in range(12):
        excluded = state.rng.choice(state.columns.items["key"][: state.count + 1], 3).tobytes()
        profile, since = state.profile(), (NOW - 3 * DAY, int(state.rng.choice([0, NOW - 2 * DAY])))
        state.viewer.read(profile.history, profile.seen, *since)
        state.viewer.heed(profile.searches)
        state.viewer.block(excluded)
        state.viewer.relate(profile.relations, 0)
        blob = tastes_of(state)
        traits = [[], [31, -1], [np.nan, 1, 4, 0.5]][state.rng.integers(3)]
        assert state.viewer.adopt(blob, traits) == []
        made = np.frombuffer(blob or bytes(TASTES.itemsize), TASTES)[0]
        medoids = find(made["medoids"][made["medoids"] != 0])
        yield view(find, WEIGHTS, profile, *since, excluded, cues), made, medoids, traits


def test_tastes_match_dbscan_and_an_exact_solve(state):
    for viewed, made, medoids, _ in users(state):
        expected = tastes.medoids(state.columns, viewed, RADIUS)
        assert all(row in tied for row, tied in zip(medoids, expected, strict=True))
        exact = tastes.user_factors(state.columns, viewed, CONFIDENCE)
        found = made["factors"]["values"] * made["factors"]["scale"]
        assert found @ exact >= 0.999 * np.linalg.norm(exact)
        picks = Finder(state.columns)(made["picks"][made["picks"] != 0])
        count = len(made["picks"]) * exact.any()
        best = tastes.picks(state.columns, viewed, made["factors"]["values"], state.count, count)
        assert picks.tolist() == best.tolist()


def test_three_blobs_and_outliers_give_one_medoid_each():
    state, rng = RandomState(0), np.random.default_rng(0)
    blobs = np.repeat(rng.standard_normal((3, 64)), 8, axis=0) + 0.2 * rng.standard_normal((24, 64))
    vectors = np.vstack([blobs, rng.standard_normal((6, 64))]).astype(np.float32)
    items = state.columns.items[:30]
    items["content"], items["content_scale"] = quantised(vectors)
    history = np.zeros(30, ENTRY)
    history["item"], history["action"] = rng.permutation(items["key"]), code_of("like")
    state.viewer.read(history.tobytes())
    made = np.frombuffer(tastes_of(state), TASTES)[0]
    assert sorted(state.tables.find(made["medoids"].copy()) // 8) == [0, 1, 2]


def test_the_merge_matches_its_reference(state):
    columns, rng, merger = state.columns, state.rng, Merger(state.viewer, 600)
    for viewed, made, medoids, _ in users(state):
        quotas = replace(
            Quotas(*rng.choice([0, 3, 60, 250], len(Quotas.__struct_fields__)).tolist()), matching=0
        )
        held = rng.permutation(state.count)[: rng.choice([0, 5, 900])]
        state.viewer.hold(columns.items["key"][np.tile(held, 2)].tobytes())
        matching = rng.random(len(columns.items)) < rng.choice([0.05, 0.6, 1])
        match = SimpleNamespace(bits=np.packbits(matching, bitorder="little").view(np.uint64))
        limit, least = int(rng.choice([1, 40, 500])), int(rng.choice([0, 20, 500]))
        group = rng.permutation(state.count)[:100].astype(np.int32)
        learned = learn(state)
        picks = np.zeros((2, 0), int) if learned is None else learned["picks"]
        count = merger.merge(astuple(quotas), limit, least, group, NOW, match=match)
        rows, sources = merger.rows[:count], merger.sources[:count]
        latest = viewed.liked[:SHORT_TERM]
        proposals = {
            "following": merge.followed(columns, viewed),
            "again": viewed.liked,
            "search": merge.cued(viewed.cues[SEARCHED]),
            "thumbs": merge.cued(viewed.cues[THUMB_UP]),
            "sequence": picks[0],
            "graph": picks[1],
            "covisitation": merge.covisited(state.bundle, viewed),
            "short_term": columns.neighbours[
                latest[columns.items["content_scale"][latest] > 0]
            ].T.ravel()
            - 1,
            "long_term": columns.neighbours[medoids].T.ravel() - 1,
            "als": Finder(columns)(made["picks"]),
            "fresh": columns.fresh,
            "group": group,
            "trending": columns.trending,
        }
        expected = merge.merge(
            columns, viewed, proposals, quotas, limit, least, NOW, held, matching
        )
        assert sorted(zip(rows, sources, strict=True)) == sorted(zip(*expected, strict=True))


def test_features_match_their_reference(state):
    spaces = [vectors(state, state.count // share) for share in (2, 1, 3)]
    gatherer = Gatherer(state.viewer, 600, state.columns.listings["plays"], *spaces)
    for viewed, made, medoids, traits in users(state):
        rows = state.rng.permutation(state.count)[: state.rng.choice([1, 13, 600])].astype(np.int32)
        now = NOW + int(state.rng.integers(3 * DAY))
        learned = learn(state), *spaces
        gatherer.gather(rows, len(rows), now)
        expected = features.gather(
            state.columns, state.bundle, viewed, made, medoids, traits, rows, now, learned
        )
        for name, found, wanted in zip(FEATURES, gatherer.features, expected.T, strict=True):
            # A mean can round to the next byte, depending on the order of its sum.
            slack = 3e-3 if name.startswith(("als", "content")) else 1e-5
            np.testing.assert_allclose(found[: len(rows)], wanted, 1e-4, slack, err_msg=name)


def test_nearest_is_an_exact_search(state):
    items = state.columns.items[: state.count]
    vectors = unit_vectors(items, "content")
    among = state.rng.permutation(state.count).astype(np.int32)
    queries = np.flatnonzero(items["content_scale"])[:5].astype(np.int32)
    found = nearest(state.tables, queries, np.tile(among[:150], (len(queries), 1)), among[150:], 30)
    for row, rows, cosines in zip(queries, *found, strict=True):
        rows, cosines = rows[rows >= 0], cosines[rows >= 0]
        others = among[(among != row) & (items["content_scale"][among] > 0)]
        np.testing.assert_allclose(
            cosines, -np.sort(-vectors[others] @ vectors[row])[:30], atol=1e-5
        )
        np.testing.assert_allclose(cosines, vectors[rows] @ vectors[row], atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_covisits_match_dense_counts(seed):
    rng = np.random.default_rng(seed)
    events, count, keep = [0, 1, 50, 900, 4000, 4000][seed], 60, 25
    users = np.sort(rng.integers(40, size=events)).astype(np.int32)
    rows = (rng.zipf(1.3, events) % count).astype(np.int32)
    starts, links = count_links(users, rows, count, keep, 0.3)
    expected = covisitation.strengths(users, rows, count, 0.3)
    for row in range(count):
        own, merits = links[starts[row] : starts[row + 1]], expected["merit"][row]
        np.testing.assert_allclose(merits[own["row"]], -np.sort(-merits[merits > 0])[:keep], 1e-4)
        for name, strengths in expected.items():
            np.testing.assert_allclose(
                STRENGTHS[own[name]], strengths[row, own["row"]].clip(0, 1), 0.03
            )


def test_rows_outside_the_catalogue_are_refused(state):
    for row in (-1, state.tables.capacity):
        rows = np.array([row], np.int32)
        with pytest.raises(ValueError, match="outside"):
            Gatherer(state.viewer, 8, state.columns.listings["plays"]).gather(rows, 1, NOW)
        with pytest.raises(ValueError, match="outside"):
            state.tables.labels(rows)
