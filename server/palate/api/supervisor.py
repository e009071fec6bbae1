"""Starts the keeper and the workers, replaces any that die, and stops them in order."""

import logging
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import json

from palate.api.roles import background_roles
from palate.errors import InputError, PalateError
from palate.state.control import prepare_live
from palate.state.settings_watch import accepted_settings
from palate.storage.locks import folder_lock
from palate.storage.opening import PINNED_CLUSTER

# One process is one core. Libraries read these when they are imported.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
_STOP_SECONDS = 30
_log = logging.getLogger(__name__)


class _Child:
    def __init__(self, role: str, data: Path, address: str, env: dict[str, str]) -> None:
        self.role = role
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "palate.api.child", role, data, address],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=env,
        )
        assert self.process.stdin and self.process.stdout
        self._lifeline, self._output = self.process.stdin, self.process.stdout

    def await_ready(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            if select.select([self._output], [], [], 0.1)[0]:
                if self._output.readline():
                    return
                raise PalateError(f"the {self.role} could not start; see the message above")

    def ask_to_stop(self) -> None:
        self._lifeline.close()

    def finish(self) -> None:
        self.ask_to_stop()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        self.process.kill()
        self.process.wait()
        self._output.close()


def serve(
    data: Path,
    listen: str,
    workers: int,
    stopping: threading.Event,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until `stopping` is set. `on_ready` gets the address, with port 0 resolved."""
    with folder_lock(data, "serve"):
        address = _free_address(listen)
        prepare_live(data, workers)
        settings = accepted_settings(data)
        roles = [*background_roles(settings), *["worker"] * workers]
        env = os.environ | _ONE_THREAD | {PINNED_CLUSTER: json.encode(settings.cluster).decode()}
        children = [_Child(role, data, address, env) for role in roles]
        try:
            for child in children:
                child.await_ready(stopping)
            if not stopping.is_set():
                on_ready(address)
            while not stopping.wait(0.5):
                for place, child in enumerate(children):
                    if (status := child.process.poll()) is not None:
                        _log.error("the %s ended with status %d; replacing it", child.role, status)
                        child.finish()
                        children[place] = _Child(child.role, data, address, env)
        finally:
            # The keeper goes last, because calls that are draining may be waiting for it.
            for child in children[-workers:]:
                child.ask_to_stop()
            for child in reversed(children):
                child.finish()


def _free_address(listen: str) -> str:
    """Workers share their port, so they would silently share it with another server too."""
    host, _, port = listen.rpartition(":")
    bare_ipv6 = ":" in host and not host.startswith("[")
    if not host or bare_ipv6 or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"cannot listen on {listen!r}; write it as 127.0.0.1:50051 or [::1]:50051")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host.strip("[]"), int(port)), family=family) as probe:
            return f"{host}:{probe.getsockname()[1]}"
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise InputError(f"cannot listen on {listen}: {cause}; choose another --listen") from None
