"""What paging, filters, heavy users and rows cost beside a plain feed, on the reference workload.

`python -m bench.features FOLDER`, with the FOLDER of bench.reference.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import grpc
import numpy as np

from bench.getfeed import CALLERS, LOAD_CORE, PAGE_SIZE, SERVER_CORE
from bench.load import GET_FEED, closed_loop
from bench.palate_server import Served, palate_server
from bench.processes import cpu_seconds
from bench.reference import prepare
from bench.workloads import REFERENCE, SEED
from palate.evaluation.world.generate import item_id, user_id
from palate.evaluation.world.items import generate_items
from palate.evaluation.world.titles import category_names
from palate.v1 import data_pb2, data_pb2_grpc, feed_pb2, feed_pb2_grpc

GET_ROWS = "/palate.v1.FeedService/GetRows"
SHARES = (0.5, 0.01, 0.001)
SPECIAL_USERS = 200
DRAWN = 3000
# The method, and a maker of requests that no earlier round has sent.
Case = tuple[str, Callable[[], list[bytes]]]
_random = np.random.default_rng(0)


def feed_request(user: str, **fields: Any) -> bytes:
    return feed_pb2.GetFeedRequest(user_id=user, page_size=PAGE_SIZE, **fields).SerializeToString()


def random_users(count: int = DRAWN) -> list[str]:
    return [user_id(number) for number in _random.integers(REFERENCE.users, size=count).tolist()]


def filter_cases() -> dict[str, Case]:
    """A list of sub-topics fits the narrow shares; a range of an attribute fits the wide one."""
    items = generate_items(REFERENCE, SEED)
    sizes, names = np.bincount(items.subtopic), category_names(REFERENCE)[1]
    usual = np.flatnonzero((sizes > 200) & (sizes < 600))
    values, counts = np.unique(items.minutes, return_counts=True)
    middle = float(values[np.abs(np.cumsum(counts) / REFERENCE.items - 0.5).argmin()])

    def matching(share: float) -> dict[str, Any]:
        if share == 0.5:  # another bound is another filter, with the same matches
            return {"attribute": {"name": "minutes", "max": middle + _random.random() / 2}}
        chosen = _random.permutation(usual)
        enough = np.abs(np.cumsum(sizes[chosen]) - share * REFERENCE.items).argmin() + 1
        return {"category": {"one_of": [names[number] for number in chosen[:enough]]}}

    print(f"The wide filter matches {(items.minutes <= middle).mean():.0%} of the items.")
    cases: dict[str, Case] = {}
    for share in SHARES:

        def requests(distinct: int, share: float = share) -> list[bytes]:
            trees = [matching(share) for _ in range(distinct)]
            return [
                feed_request(u, filter=trees[n % distinct]) for n, u in enumerate(random_users())
            ]

        cases[f"filter of {share:.1%}, 10 in use"] = GET_FEED, partial(requests, 10)
        cases[f"filter of {share:.1%}, each new"] = GET_FEED, partial(requests, DRAWN)
    return cases


def deep_page(channel: grpc.Channel) -> list[bytes]:
    get_feed, requests = feed_pb2_grpc.FeedServiceStub(channel).GetFeed, []
    for user in random_users(SPECIAL_USERS):
        request = feed_pb2.GetFeedRequest(user_id=user, page_size=PAGE_SIZE)
        for _ in range(49):
            request.page_token = get_feed(request).next_page_token
        requests.append(request.SerializeToString())
    return requests


def add_heavy_users(channel: grpc.Channel) -> tuple[list[str], list[str]]:
    writes = data_pb2_grpc.DataServiceStub(channel)
    active = [f"active-{number}" for number in range(SPECIAL_USERS)]
    for user in active:
        # Skewed toward the popular items, whose co-visit lists are the longest.
        rows = (REFERENCE.items * _random.random(10_000) ** 3).astype(int).tolist()
        events = [
            data_pb2.Event(user_id=user, item_id=item_id(row), action="click") for row in rows
        ]
        writes.RecordEvents(data_pb2.RecordEventsRequest(events=events))
    followers = random_users(SPECIAL_USERS)
    for user in followers:
        relations = [
            data_pb2.Relation(
                user_id=user, author_id=f"author-{author}", kind="RELATION_KIND_FOLLOW"
            )
            for author in _random.permutation(REFERENCE.authors)[:2000].tolist()
        ]
        writes.UpdateRelations(data_pb2.UpdateRelationsRequest(relations=relations))
    return active, followers


def server_cpu(palate: Served, method: str, requests: list[bytes]) -> float:
    """Microseconds for each call."""
    before = cpu_seconds(palate.pid)
    result = closed_loop(palate.address, method, requests, 0.6, CALLERS)
    if result.errors:
        raise RuntimeError(f"{result.errors} calls failed")
    return 1e6 * (cpu_seconds(palate.pid) - before) / result.calls


def main() -> None:
    parser = argparse.ArgumentParser(description="Time each feature beside a plain feed.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    data = prepare(arguments.folder)
    os.sched_setaffinity(0, LOAD_CORE)
    with (
        palate_server(data, SERVER_CORE) as palate,
        grpc.insecure_channel(palate.address) as channel,
    ):
        (active, followers), deep = add_heavy_users(channel), deep_page(channel)
        palate.settle()
        cases: dict[str, Case] = {
            "page 50": (GET_FEED, lambda: deep),
            **filter_cases(),
            "10,000 events": (GET_FEED, lambda: [feed_request(user) for user in active]),
            "2,000 follows, home": (GET_FEED, lambda: [feed_request(user) for user in followers]),
            "2,000 follows, subscriptions": (
                GET_FEED,
                lambda: [feed_request(user, feed="subscriptions") for user in followers],
            ),
            "five rows of 20": (
                GET_ROWS,
                lambda: [
                    feed_pb2.GetRowsRequest(user_id=user, row_size=PAGE_SIZE).SerializeToString()
                    for user in random_users()
                ],
            ),
        }

        print(f"{'':32}{'CPU µs':>9}{'plain':>9}{'ratio':>9}")
        for name, (method, requests) in cases.items():
            pairs = [
                (
                    server_cpu(palate, method, requests()),
                    server_cpu(palate, GET_FEED, list(map(feed_request, random_users()))),
                )
                for _ in range(arguments.rounds)
            ]
            own, plain = map(median, zip(*pairs, strict=True))
            print(
                f"{name:32}{own:9,.0f}{plain:9,.0f}{median(a / b for a, b in pairs):9.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
