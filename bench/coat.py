"""Exposure correction on Coat: train on the ratings that shoppers chose, test on the random ones.

`python -m bench.coat FOLDER`, with train.ascii and test.ascii in FOLDER. A rated coat was an
impression, and three stars or more a like. Each user's 16 random coats are ordered by RankItems.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import numpy as np
from numpy.typing import NDArray

from bench.palate_server import palate_server
from palate.config import SETTINGS_FILE
from palate.evaluation.metrics import Metrics
from palate.ingest.importer import import_files
from palate.training.train import train
from palate.v1 import feed_pb2, feed_pb2_grpc

Ratings = NDArray[np.int64]
LIKED, K, START = 3, 5, 1_700_000_000


def write_files(source: Path, chosen: Ratings, folder: Path, seed: int) -> None:
    """The ratings have no times, so the seed orders them."""
    features = source / "user_item_features"
    names = np.array((features / "item_features_map.txt").read_text().split())
    rows = np.loadtxt(features / "item_features.ascii", dtype=int) > 0
    items = [f"{number},{'|'.join(names[row])}" for number, row in enumerate(rows)]
    (folder / "items.csv").write_text("\n".join(["item_id,categories", *items]))
    events = ["user_id,item_id,timestamp,action"]
    for step, (user, item) in enumerate(
        np.random.default_rng(seed).permutation(np.argwhere(chosen))
    ):
        verdict = "like" if chosen[user, item] >= LIKED else "dislike"
        events += [
            f"{user},{item},{START + 10 * step},{action}" for action in ("impression", verdict)
        ]
    (folder / "events.csv").write_text("\n".join(events))


def ndcg_by_user(data: Path, random: Ratings) -> list[float]:
    scores = []
    with palate_server(data) as server, grpc.insecure_channel(server.address) as channel:
        for user in np.flatnonzero((random >= LIKED).any(axis=1)):
            given = [str(item) for item in np.flatnonzero(random[user])]
            request = feed_pb2.RankItemsRequest(user_id=str(user), item_ids=given)
            ranked = feed_pb2_grpc.FeedServiceStub(channel).RankItems(request).items
            liked, metrics = np.flatnonzero(random[user] >= LIKED).tolist(), Metrics(K)
            metrics.add([int(item.item_id) for item in ranked], set(liked))
            scores.append(metrics.ndcg)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare corrected and uncorrected rankers.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    chosen, random = (
        np.loadtxt(arguments.folder / f"{name}.ascii", dtype=int) for name in ("train", "test")
    )
    random[chosen > 0] = 0  # a coat that was rated in training is no test
    found: dict[str, list[list[float]]] = {"nothing": [], "everything": []}
    for seed in range(arguments.seeds):
        with TemporaryDirectory() as scratch:
            write_files(arguments.folder, chosen, folder := Path(scratch), seed)
            import_files(
                data := folder / "data", items=folder / "items.csv", events=folder / "events.csv"
            )
            for correct, runs in found.items():
                (data / SETTINGS_FILE).write_text(f'[ranker]\ncorrect = "{correct}"')
                train(data, print)
                runs.append(ndcg_by_user(data, random))
    plain, corrected = (np.array(runs) for runs in found.values())
    gains, draw = corrected - plain, np.random.default_rng(0).integers
    means = [
        gains[np.ix_(*(draw(size, size=size) for size in gains.shape))].mean() for _ in range(4000)
    ]
    low, high = np.quantile(means, (0.025, 0.975))
    print(f"NDCG@{K} is {plain.mean():.4f} uncorrected, and {corrected.mean():.4f} corrected.")
    print(f"The gain is {gains.mean():+.4f}; 95% over users and seeds, {low:+.4f} to {high:+.4f}.")


if __name__ == "__main__":
    main()
