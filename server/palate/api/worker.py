"""One process that answers calls."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import grpc
from grpc_health.v1 import health

from palate._ext.features import FEATURES
from palate.api.access import Keyring
from palate.api.admin_service import AdminService
from palate.api.data_service import DataService
from palate.api.feed_service import FeedService
from palate.api.gate import Gate
from palate.api.insight.service import InsightService
from palate.api.lanes import KINDS, Lane
from palate.api.launch import DRAIN_SECONDS, Launch
from palate.api.methods import MAX_MESSAGE_BYTES
from palate.api.scheduling import keep_pace
from palate.api.standard import Health, StreamGuard, add_streams
from palate.api.tls import Certificates
from palate.config import SOURCES, cluster_of
from palate.errors import UnavailableError
from palate.feed.live import Live
from palate.feed.scrolls import Scrolls
from palate.feed.serving import Feeds
from palate.state.clicks import PageTracker
from palate.state.control import APPLIED
from palate.state.meters import open_meters
from palate.state.recent import open_memory, token_key
from palate.storage.opening import open_store
from palate.storage.served import ServedLog

_MAX_HEADER_BYTES = 16 << 10
_TICK_SECONDS = 0.25
_FLUSH_SECONDS = 0.05  # for gRPC to send the last replies
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Between these two, gRPC refuses at random.
    ("grpc.max_metadata_size", _MAX_HEADER_BYTES),
    ("grpc.absolute_max_metadata_size", _MAX_HEADER_BYTES),
    ("grpc.max_concurrent_streams", 1024),
    # Past these, gRPC cancels calls that the gate has not seen yet, which tells callers nothing.
    ("grpc.server.max_pending_requests", 10_000),
    ("grpc.server.max_pending_requests_hard_limit", 10_000),
    ("grpc.so_reuseport", 1),
    ("grpc.enable_channelz", 0),
]
_log = logging.getLogger(__name__)


def run_worker(
    data: Path, launch: Launch, place: int, stopping: threading.Event, on_ready: Callable[[], None]
) -> grpc.Server:
    """Returns the server when it is drained. Exit without stopping it: see `_drain`."""
    settings, tracker = launch.settings, PageTracker(open_meters(data), place)
    live, store = Live(data, stopping), open_store(data)
    memory = open_memory(data, store, lambda: live.control.words[APPLIED])
    served, scrolls = ServedLog(data, SOURCES, FEATURES), Scrolls(memory, token_key(data))
    feeds = Feeds(live, store, served, scrolls, Random(), tracker)
    own = FeedService(feeds), DataService(live, store, memory), AdminService(live, store)
    services: dict[str, object] = {
        f"palate.v1.{type(each).__name__}": each for each in (*own, InsightService(feeds))
    }
    services[health.SERVICE_NAME] = checks = Health(services)

    keyring = Keyring(data, settings)
    guards: list[grpc.ServerInterceptor] = [StreamGuard(keyring)]
    server = grpc.server(ThreadPoolExecutor(16), interceptors=guards, options=_OPTIONS)
    add_streams(server, checks, services)
    lanes = {name: Lane(name, settings.backlog) for name in KINDS}
    gates = [Gate(server, lane, services, keyring, tracker.meter) for lane in lanes.values()]
    chores = [keyring.reload, *(lane.tend for lane in lanes.values())]

    _warm(feeds, stopping)  # before the port opens, and so before health can be green
    if settings.certificate:
        certificates = Certificates(data, settings)
        chores.append(certificates.reload)
        server.add_secure_port(launch.address, certificates.credentials())
    else:
        server.add_insecure_port(launch.address)
    gc.freeze()  # collections need not walk what was imported
    gc.set_threshold(20_000)
    keyring.reload()
    server.start()
    remote_store = bool(cluster_of(data).valkey)
    for gate in gates:
        gate.open(remote_store)
    threading.Thread(target=keep_pace, daemon=True).start()
    on_ready()
    _tend(chores, stopping.wait)
    checks.enter_graceful_shutdown()
    leaving = threading.Timer(launch.notice_seconds, lambda: None)
    leaving.start()
    _tend(chores, leaving.finished.wait)
    _drain([lanes["writes"], lanes["admin"]], [lanes["feeds"]])
    served.close()
    return server


def _warm(feeds: Feeds, stopping: threading.Event) -> None:
    while True:
        try:
            return feeds.warm()
        except UnavailableError as error:
            _log.warning("waiting to serve a first feed: %s", error)
            if stopping.wait(2):
                raise


def _tend(chores: list[Callable[[], None]], wait: Callable[[float], bool]) -> None:
    while not wait(_TICK_SECONDS):
        for chore in chores:
            chore()


def _drain(*groups: Collection[Lane]) -> None:
    """Finish the calls in hand, the slow kinds first, and refuse others as UNAVAILABLE.

    grpc.Server.stop would answer calls that are on their way with CANCELLED, which no client
    retries. A connection that just closes gives UNAVAILABLE.
    """
    deadline = time.monotonic() + DRAIN_SECONDS
    for lanes in groups:
        for lane in lanes:
            lane.closed = True
        time.sleep(0.005)  # for a call that was let in just now
        while any(lane.load() for lane in lanes) and time.monotonic() < deadline:
            time.sleep(0.005)
    time.sleep(_FLUSH_SECONDS)
