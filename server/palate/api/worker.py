"""One process that answers calls."""

import gc
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from palate._ext.features import FEATURES
from palate.api.admin_service import AdminService
from palate.api.data_service import DataService
from palate.api.feed_service import FeedService
from palate.api.handlers import add_service
from palate.api.pool import LeanPool
from palate.config import SOURCES
from palate.feed.live import Live
from palate.feed.scrolls import Scrolls
from palate.feed.serving import Feeds
from palate.state.recent import open_memory, token_key
from palate.storage.opening import open_store
from palate.storage.served import ServedLog
from palate.v1 import admin_pb2, data_pb2, feed_pb2

MAX_MESSAGE_BYTES = 64 << 20
_FEED_THREADS = 4  # one would do, but a call holds its thread while its request arrives
_WRITE_THREADS = 8
_OTHER_THREADS = 8
_DRAIN_SECONDS = 10
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.so_reuseport", 1),
    ("grpc.enable_channelz", 0),
]


def run_worker(
    data: Path,
    address: str,
    stopping: threading.Event,
    on_ready: Callable[[], None],
) -> None:
    live, store = Live(data, stopping), open_store(data)
    memory = open_memory(data, store)
    served, scrolls = ServedLog(data, SOURCES, FEATURES), Scrolls(memory, token_key(data))
    # Feeds have threads of their own, so that no slow write or open stream can hold them up.
    server = grpc.server(ThreadPoolExecutor(_OTHER_THREADS), options=_OPTIONS)
    services = (
        (
            feed_pb2,
            FeedService(Feeds(live, store, served, scrolls, Random())),
            LeanPool(_FEED_THREADS),
        ),
        (data_pb2, DataService(live, store, memory), LeanPool(_WRITE_THREADS)),
        (admin_pb2, AdminService(live, store), None),
    )
    checks, names = health.HealthServicer(), []
    for module, service, pool in services:
        descriptor = module.DESCRIPTOR.services_by_name[type(service).__name__]
        add_service(server, descriptor, service, pool)
        checks.set(descriptor.full_name, health_pb2.HealthCheckResponse.SERVING)
        names.append(descriptor.full_name)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    server.add_insecure_port(address)
    gc.freeze()  # collections need not walk what was imported
    gc.set_threshold(20_000)
    server.start()
    on_ready()
    stopping.wait()
    checks.enter_graceful_shutdown()
    server.stop(_DRAIN_SECONDS).wait()
    served.close()
