"""The ranker learns from served pages, with the features that they were served with."""

import numpy as np

from palate._ext.features import FEATURES
from palate.bundle.bundle import load_bundle
from palate.bundle.shelf import bundle_folder
from palate.config import load_settings
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Ranking
from palate.records import key_of
from palate.state.counters import ActionWeights
from palate.storage.opening import open_store
from palate.storage.served import read_samples
from palate.training.dataset import read_dataset
from palate.training.histories import Histories
from palate.training.replay import Replay
from palate.training.saved import saved_columns
from palate.training.served_rows import served_examples
from palate.training.train import train
from tests.server import Server, ids


def test_replaying_the_log_gives_the_features_that_were_served(data):
    with Server(data) as server:
        for number in range(12):
            user = f"user-{number % 4}"
            items = server.feed(user)
            server.act(user, "impression", *items[:5])
            server.act(user, ("like", "watch", "dislike")[number % 3], items[1], value=50)
            server.settle()
    settings, dataset = load_settings(data), read_dataset(open_store(data))
    weights, plan, events = ActionWeights(settings), Plan(settings.feeds["home"]), dataset.events()
    samples, histories = list(read_samples(data)), Histories(events, dataset)
    folder = bundle_folder(data, samples[0][0].page.bundle)
    snapshot = saved_columns(folder)
    rows = {key: row for row, key in enumerate(snapshot.items["key"][: snapshot.count].tolist())}
    replay = Replay(
        snapshot, events, np.array([rows[k] for k in events["item"].tolist()], "i4"), weights
    )
    ranking = Ranking(replay.columns, load_bundle(folder), weights)
    assert len(samples) == 12
    for sample, names in samples:
        page, served = sample.page, sample.features
        replay.advance(page.time)
        user = int(np.searchsorted(histories.user_keys, key_of(page.user_id)))
        first, end = histories.starts[user : user + 2]
        end = first + np.searchsorted(histories.entries["time"][first:end], page.time)
        ranking.load(key_of(page.user_id), histories.profile(user, end, page.time), plan, page.time)
        seen = events[(events["user"] == key_of(page.user_id)) & (events["time"] < page.time)]
        ranking.viewer.block(seen["item"].tobytes())
        replayed = ranking.page(Ask(plan, 20, page.time, page.seed, logged=True))
        assert replayed.keys == page.items and tuple(names) == FEATURES
        np.testing.assert_allclose(
            *(np.frombuffer(f, "f4") for f in (replayed.features, served)), 1e-4, 1e-4
        )


def test_only_items_that_were_seen_count_against_a_like(data):
    with Server(data) as server:
        seen, unreported = server.page("user-1"), server.page("user-2")
        server.act("user-1", "impression", *ids(seen.items[:4]), feed_id=seen.feed_id)
        server.act("user-1", "like", seen.items[2].item_id, feed_id=seen.feed_id)
        server.act("user-2", "like", unreported.items[0].item_id, feed_id=unreported.feed_id)
    weights = ActionWeights(load_settings(data))
    examples = served_examples(data, read_dataset(open_store(data)), weights, True).examples
    logged = np.frombuffer(next(read_samples(data))[0].features, "f4").reshape(20, -1)
    assert np.isfinite(examples.offsets).sum(axis=1).tolist() == [4]
    np.testing.assert_array_equal(examples.features[0, :4], logged[[2, 0, 1, 3]])
    said = []
    train(data, said.append)
    assert "The ranker also learns from 1 likes on served pages." in said
