"""Takes the items and events that other systems produce to Kafka into the log."""

import threading
from collections.abc import Callable
from pathlib import Path


def run_intake(data: Path, stopping: threading.Event, on_ready: Callable[[], None]) -> None:
    on_ready()
    stopping.wait()
