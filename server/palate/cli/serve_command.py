"""palate serve"""

import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from palate.errors import InputError

DEFAULT_ADDRESS = "127.0.0.1:50051"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        default=DEFAULT_ADDRESS,
        metavar="HOST:PORT",
        help=f"beyond loopback, it needs API keys or mutual TLS (default: {DEFAULT_ADDRESS})",
    )
    parser.add_argument(
        "--metrics", default="", metavar="HOST:PORT", help="for Prometheus (default: the setting)"
    )
    parser.add_argument(
        "--workers", type=int, default=1, metavar="N", help="processes, one a core (default: 1)"
    )


def run(arguments: Namespace) -> None:
    if not 1 <= arguments.workers <= 256:
        raise InputError("--workers must be from 1 to 256")

    def announce(address: str) -> None:
        print(f"Serving {arguments.data} on {address}", flush=True)

    serve_until_signalled(
        arguments.data, arguments.listen, arguments.workers, announce, arguments.metrics
    )


def serve_until_signalled(
    data: Path, listen: str, workers: int, on_ready: Callable[[str], None], metrics: str = ""
) -> None:
    from palate.api.logs import start_logging
    from palate.api.supervisor import serve

    start_logging("supervisor")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From another thread: this one may be holding the event's lock when the signal comes.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    serve(data, listen, workers, stopping, on_ready, metrics)
