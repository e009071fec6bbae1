"""The processes of a server besides its workers. Each imports only what it needs."""

import threading
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from palate.config import Settings

Role = Callable[[Path, threading.Event, Callable[[], None]], None]
_ROLES = {
    "keeper": "palate.state.keeper:run_keeper",
    "clerk": "palate.state.clerk:run_clerk",
    "intake": "palate.ingest.topics.intake:run_intake",
}


def background_roles(settings: Settings) -> list[str]:
    """In the order of starting. They stop after the workers, in reverse."""
    return ["clerk", "keeper", "intake"] if settings.cluster.kafka else ["keeper"]


def role_named(name: str) -> Role:
    return resolve_name(_ROLES[name])
