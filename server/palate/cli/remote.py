"""For commands that call a running server."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from palate.cli.serve_command import DEFAULT_ADDRESS
from palate.errors import PalateError

if TYPE_CHECKING:
    import grpc


def add_server_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--server", default=DEFAULT_ADDRESS, metavar="HOST:PORT", help="(default: %(default)s)"
    )


@contextmanager
def connected(arguments: Namespace) -> Iterator["grpc.Channel"]:
    """A failed call becomes a message."""
    import grpc

    try:
        with grpc.insecure_channel(arguments.server) as channel:
            yield channel
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            raise PalateError(
                f"no server answers at {arguments.server}; run `palate serve`"
            ) from None
        raise PalateError(error.details()) from None


def shown(text: str, width: int) -> str:
    """Control characters in users' text must not reach the terminal."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else text[: width - 1] + "…"
