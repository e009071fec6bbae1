"""Searches and thumbs, as signals apart from the rest of a history."""

import shutil

import numpy as np
import pytest

from palate._ext.features import FEATURES
from palate.ingest.importer import import_files
from palate.storage.served import read_samples
from palate.training.train import train
from tests.server import Server, ids

GENRES = ("Horror", "Documentary", "Comedy", "Western")


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Everyone keeps to one genre. Some look for whales, and thumbs go by a film's parity."""
    root, rng = tmp_path_factory.mktemp("films"), np.random.default_rng(0)
    items = [f"{genre}-{n},{genre}" for genre in GENRES for n in range(300)]
    events = []
    for user in range(800):
        genre = GENRES[user % 4]
        for n in rng.choice(300, 25, replace=False):
            thumb = "like" if n % 2 == user // 4 % 2 else "dislike"
            events.append(f"u{user},{genre}-{n},{rng.choice(['click', thumb])},")
        if user % 40 == 1:
            events += [
                f"u{user},,search,Blue whales",
                f"u{user},Documentary-{290 + user // 40 % 3},watch,Blue whales",
            ]
    (root / "items.csv").write_text("\n".join(["item_id,categories", *items]))
    (root / "events.csv").write_text("\n".join(["user_id,item_id,action,query", *events]))
    import_files(root / "data", items=root / "items.csv", events=root / "events.csv")
    (root / "data" / "palate.toml").write_text(
        "[ranker]\ntrees = 40\n[feeds.home]\nexplore_every = 0\nserved_hold_back_hours = 0"
    )
    train(root / "data")
    with Server(shutil.copytree(root / "data", root / "served"), 2) as server:
        yield server


def documentaries(items):
    return [item for item in items if item.startswith("Documentary")]


@pytest.mark.parametrize("query", ["documentaries", "BEST Documentary films!"])
def test_a_horror_viewer_who_searches_for_documentaries_gets_some(films, query):
    films.act(user := f"fan of {query}", "watch", *(f"Horror-{n}" for n in range(20)))
    assert not documentaries(films.feed(user))
    films.act(user, "search", "", query=query)
    for client in films.clients():
        page = client.page(user, explain=True)
        found = [item for item in page.items if item.source == "search"]
        assert 2 <= len(documentaries(ids(found))) <= 10
        assert found[0].reason.text == "Related to your searches"


def test_a_query_leads_to_what_others_watched_from_it(films):
    films.merge("visitor", "someone else")
    films.act("diver", "watch", *(f"Western-{n}" for n in range(20)))
    films.act("visitor", "search", "", query="whale")
    films.merge("visitor", "diver")
    found = documentaries(films.feed("diver"))
    assert len(found) >= 2 and set(found) <= {f"Documentary-{n}" for n in (290, 291, 292)}
    films.erase("diver")
    assert "search" not in {item.source for item in films.page("diver", 200).items}


def test_an_old_search_is_forgotten(films):
    films.act("once", "search", "", query="comedy", event_time={"seconds": 1_600_000_000})
    assert "search" in {item.source for item in films.page("once").items}
    films.act("once", "watch", "Horror-1")
    assert "search" not in {item.source for item in films.page("once", 200).items}


def test_thumbs_lead_to_what_those_with_the_same_thumbs_chose(films):
    films.act("critic", "like", *(f"Comedy-{n}" for n in (0, 2, 4, 6)))
    films.act("critic", "dislike", *(f"Comedy-{n}" for n in (1, 3, 5, 7)))
    proposed = [i.item_id for i in films.page("critic", 500).items if i.source == "thumbs"]
    assert len(proposed) == 30 and all(int(item.split("-")[1]) % 2 == 0 for item in proposed)
    odd = np.array([int(item.split("-")[1]) % 2 for item in films.feed("critic", 50)], bool)
    sample = next(s for s, _ in read_samples(films.data) if s.page.user_id == "critic")
    features = np.frombuffer(sample.features, "f4").reshape(50, -1)
    up, down = (features[:, FEATURES.index(name)] for name in ("thumbs_up", "thumbs_down"))
    assert up[~odd].any() and not up[odd].any() and not down[~odd].any()
