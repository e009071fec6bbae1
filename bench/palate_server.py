"""Runs `palate serve` for a benchmark."""

import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import grpc

from bench.processes import accepts_connections, free_address, running
from palate.v1 import admin_pb2, admin_pb2_grpc, feed_pb2, feed_pb2_grpc

PALATE = (sys.executable, "-m", "palate")


def feed_of(address: str, user_id: str, size: int = 20) -> list[str]:
    with grpc.insecure_channel(address) as channel:
        request = feed_pb2.GetFeedRequest(user_id=user_id, page_size=size)
        page = feed_pb2_grpc.FeedServiceStub(channel).GetFeed(request)
    return [item.item_id for item in page.items]


def answers_feeds(address: str) -> bool:
    with suppress(grpc.RpcError):  # the supervisor tries the port before a worker has it
        return accepts_connections(address) and feed_of(address, "") is not None
    return False


class Served(NamedTuple):
    address: str
    pid: int
    startup_seconds: float  # until the first feed

    def status(self) -> admin_pb2.GetStatusResponse:
        with grpc.insecure_channel(self.address) as channel:
            return admin_pb2_grpc.AdminServiceStub(channel).GetStatus(admin_pb2.GetStatusRequest())

    def settle(self) -> None:
        while not self.status().settled:
            time.sleep(0.2)


@contextmanager
def palate_server(
    data: Path, cores: Collection[int] | None = None, workers: int = 1, address: str = ""
) -> Iterator[Served]:
    address = address or free_address()
    command = [
        *PALATE,
        "serve",
        "--data",
        str(data),
        "--listen",
        address,
        "--workers",
        str(workers),
    ]

    with running(command, lambda: answers_feeds(address), cores) as started:
        yield Served(address, *started)
