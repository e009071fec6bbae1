"""Starts the background processes and the workers, replaces any that die, and stops them."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from msgspec import json

from palate.api.access import Keyring, check_exposure
from palate.api.addresses import is_loopback
from palate.api.children import Child
from palate.api.launch import LAUNCH_VARIABLE, Launch
from palate.api.listening import address_of, listener_on
from palate.api.monitor import Monitor
from palate.api.tls import Certificates
from palate.config import PINNED_CLUSTER, Settings
from palate.state.control import LOCKED, Control, prepare_live
from palate.state.meters import prepare_meters
from palate.state.settings_watch import accepted_settings
from palate.storage.locks import folder_lock

# One process is one core. Libraries read these when they are imported.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
# gRPC's own log is not structured, any stranger can fill it, and it may quote headers.
_QUIET_GRPC = {"GRPC_VERBOSITY": "NONE"}
_NOTICE_SECONDS = 5
_STOP_SECONDS = 30
_TICK_SECONDS = 0.25
_log = logging.getLogger(__name__)


def serve(
    data: Path,
    listen: str,
    workers: int,
    stopping: threading.Event,
    on_ready: Callable[[str], None],
    metrics: str = "",
) -> None:
    """Serve until `stopping` is set. `on_ready` gets the address, with port 0 resolved."""
    with folder_lock(data, "serve"), ExitStack() as stack:
        prepare_live(data, workers)
        settings = accepted_settings(data)
        own, metrics = settings.server, metrics or settings.server.metrics
        addresses = [listen, metrics] if metrics else [listen]
        Control(data).words[LOCKED] = check_exposure(data, own, addresses)
        keyring = Keyring(data, own, speaks=True)
        certificates = Certificates(data, own, speaks=True) if own.certificate else None
        prepare_meters(data, workers)
        monitor, children = Monitor(data, own), list[Child]()

        def is_serving() -> bool:
            return any(child.ready for child in children if child.role == "worker")

        if metrics:
            from palate.api.endpoint import Endpoint

            listener = stack.enter_context(listener_on(metrics, "--metrics"))
            stack.enter_context(Endpoint(listener, data, keyring, certificates, is_serving))
            metrics = address_of(metrics, listener)
            _log.info("metrics are at %s/metrics", metrics, extra={"metrics": metrics})
        # Workers share their port, so they would silently share it with another server too.
        with listener_on(listen, "--listen") as probe:
            launch = _launch(settings, address_of(listen, probe))
        stack.callback(_stop, children, launch)
        os.environ[PINNED_CLUSTER] = json.encode(settings.cluster).decode()  # the monitor's too
        env = (
            _QUIET_GRPC | os.environ | _ONE_THREAD | {LAUNCH_VARIABLE: json.encode(launch).decode()}
        )
        for role in ("clerk", "keeper", "intake") if settings.cluster.kafka else ("keeper",):
            children.append(Child(role, 0, data, env))
        for place in range(workers):
            children.append(Child("worker", place, data, env))
        for child in children:
            child.await_ready(stopping)
        if stopping.is_set():
            return
        monitor.start(stopping)
        on_ready(launch.address)
        while not stopping.wait(_TICK_SECONDS):
            monitor.count_restarts(sum(child.tend() for child in children))
            keyring.reload()
            if certificates:
                certificates.reload()


def _launch(settings: Settings, address: str) -> Launch:
    if (notice := settings.server.drain_seconds) is None:
        notice = 0 if is_loopback(address) else _NOTICE_SECONDS
    return Launch(address, settings.server, notice)


def _stop(children: list[Child], launch: Launch) -> None:
    """The workers go first, because calls that are draining may be waiting for the others."""
    for child in children:
        if child.role == "worker":
            child.ask_to_stop()
    for child in reversed(children):
        child.finish(launch.notice_seconds + _STOP_SECONDS)
