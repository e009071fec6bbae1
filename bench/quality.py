"""Ranking quality as a user gets it: import, train and serve with defaults, then call GetFeed.

`python -m bench.quality FILES DATA`. FILES holds train.csv, test.csv, items.csv and perhaps
users.csv. DATA is a new folder, which bench.getfeed can time afterwards.
"""

import argparse
import csv
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import grpc

from bench.palate_server import PALATE, palate_server
from palate.evaluation.metrics import Metrics
from palate.v1 import feed_pb2, feed_pb2_grpc

K = 10


def main() -> None:
    parser = argparse.ArgumentParser(description="Score GetFeed on a test file.")
    parser.add_argument("files", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--budget", help="for palate train, as in 60m")
    arguments = parser.parse_args()
    files, data = arguments.files, arguments.data
    data.mkdir(parents=True)
    kinds = {
        "items": "items.csv",
        "users": "users.csv",
        "events": "train.csv",
        "graph": "graph.csv",
    }
    options = [
        f"--{kind}={files / name}" for kind, name in kinds.items() if (files / name).exists()
    ]
    subprocess.run([*PALATE, "import", "--data", data, *options], check=True)
    budget = ["--budget", arguments.budget] if arguments.budget else []
    start = time.perf_counter()
    subprocess.run([*PALATE, "train", "--data", data, *budget], check=True)
    seconds = time.perf_counter() - start
    wanted = defaultdict(set)
    with (files / "test.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            wanted[row["user_id"]].add(row["item_id"])
    metrics = Metrics(K)
    with palate_server(data) as palate, grpc.insecure_channel(palate.address) as channel:
        get_feed = feed_pb2_grpc.FeedServiceStub(channel).GetFeed
        for user_id, liked in wanted.items():
            page = get_feed(feed_pb2.GetFeedRequest(user_id=user_id, page_size=K))
            metrics.add([item.item_id for item in page.items], liked)
    print(
        f"{files.name}: NDCG@{K} {metrics.ndcg:.4f}, recall@{K} {metrics.recall:.4f} "
        f"over {metrics.users:,} users; trained in {seconds:.0f} s"
    )


if __name__ == "__main__":
    main()
