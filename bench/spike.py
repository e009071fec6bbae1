"""Through gRPC: how soon a crowd's obscure item reaches strangers. `python -m bench.spike`

Strangers come at 5 a second, and then at 100. Each reports a page's impressions, and clicks an item
one time in twenty. In the spike, six in ten click one obscure item if it is on their page, and of
those who do not get it, one in ten finds it elsewhere.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import numpy as np

from bench.palate_server import palate_server
from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import DEMO, generate, item_id
from palate.ingest.importer import import_files
from palate.training.train import train
from palate.v1 import data_pb2, data_pb2_grpc, feed_pb2, feed_pb2_grpc

SHAPE = replace(DEMO, items=20_000, users=3_000, events=150_000, titled=False, dimensions=32)
CALM_RATE, CALM_VISITS, SPIKE_RATE, SPIKE_VISITS, WINDOW = 5, 200, 100, 500, 50


def visit(channel: grpc.Channel, user: str, wanted: str, random: np.random.Generator) -> bool:
    page = feed_pb2_grpc.FeedServiceStub(channel).GetFeed(feed_pb2.GetFeedRequest(user_id=user))
    shown, request = [item.item_id for item in page.items], data_pb2.RecordEventsRequest()
    clicked = [item for item in shown if random.random() < (0.6 if item == wanted else 0.05)]
    for action, items in ("impression", shown), ("click", clicked):
        for item in items:
            request.events.add(user_id=user, item_id=item, action=action, feed_id=page.feed_id)
    if wanted and wanted not in shown and random.random() < 0.1:
        request.events.add(user_id=user, item_id=wanted, action="click")
    data_pb2_grpc.DataServiceStub(channel).RecordEvents(request)
    return wanted in shown


def spike(data: Path, wanted: str, random: np.random.Generator) -> list[bool]:
    with palate_server(data) as server, grpc.insecure_channel(server.address) as channel:
        had, due = [], time.monotonic()
        for number in range(CALM_VISITS + SPIKE_VISITS):
            calm = number < CALM_VISITS
            due += random.exponential(1 / (CALM_RATE if calm else SPIKE_RATE))
            time.sleep(max(due - time.monotonic(), 0))
            had.append(visit(channel, f"stranger-{number}", "" if calm else wanted, random))
    return had[CALM_VISITS:]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the rise of an obscure item in a spike.")
    parser.add_argument("--runs", type=int, default=3)
    runs, world = parser.parse_args().runs, generate(SHAPE, seed=0)
    unread = np.setdiff1d(np.argsort(world.items.created)[: SHAPE.items // 2], world.events.item)
    with TemporaryDirectory() as scratch:
        trained = Path(scratch) / "trained"
        import_files(trained, **write_files(world, Path(scratch) / "files")._asdict())
        train(trained, lambda line: None)
        for seed in range(runs):
            random = np.random.default_rng(seed)
            data = shutil.copytree(trained, Path(scratch) / str(seed))
            had = spike(data, item_id(int(random.choice(unread))), random)
            shares = np.convolve(had, np.ones(WINDOW), "valid") / WINDOW
            reached = WINDOW + int(np.argmax(shares >= 0.8)) if shares.max() >= 0.8 else "no"
            print(
                f"In 80% of the latest {WINDOW} first pages after {reached} visits, "
                f"and in {shares[-1]:.0%} after {SPIKE_VISITS}.",
                flush=True,
            )


if __name__ == "__main__":
    main()
