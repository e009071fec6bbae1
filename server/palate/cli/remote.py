"""For commands that call a running server."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from palate.api.addresses import is_loopback
from palate.cli.serve_command import DEFAULT_ADDRESS
from palate.errors import InputError, PalateError

if TYPE_CHECKING:
    import grpc

KEY_VARIABLE = "PALATE_KEY"
_OPTIONS = [("grpc.max_reconnect_backoff_ms", 1000)]  # the console outlives a server's restart


def add_server_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reaching the server").add_argument
    add("--server", default=DEFAULT_ADDRESS, metavar="HOST:PORT", help="(default: %(default)s)")
    add("--key-file", type=Path, metavar="FILE", help=f"an API key (default: ${KEY_VARIABLE})")
    add("--tls", action="store_true", help="encrypt; --ca and --certificate imply it")
    add("--key-without-tls", action="store_true", help="send a key beyond loopback unencrypted")
    add("--ca", type=Path, metavar="FILE", help="who vouches for the server (default: public CAs)")
    add("--certificate", type=Path, metavar="FILE", help="your own, for mutual TLS")
    add("--private-key", type=Path, metavar="FILE", help="(default: in the --certificate file)")


def server_arguments(address: str) -> Namespace:
    """Those of a command line that gave only the address."""
    add_server_arguments(parser := ArgumentParser())
    return parser.parse_args(["--server", address])


@contextmanager
def connected(arguments: Namespace) -> Iterator["grpc.Channel"]:
    """A failed call becomes a message."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # it would repeat the message
    import grpc

    key = _key(arguments)
    if key and not (
        is_encrypted(arguments) or arguments.key_without_tls or is_loopback(arguments.server)
    ):
        raise InputError("the key would travel unencrypted; give --tls, or --key-without-tls")
    try:
        with _channel(arguments) as channel:
            yield grpc.intercept_channel(channel, _signing(key)) if key else channel
    except grpc.RpcError as error:
        details = shown(error.details() or error.code().name, 2000)
        if error.code() == grpc.StatusCode.UNAUTHENTICATED and not key:
            details = f"the server needs an API key; set {KEY_VARIABLE}, or give --key-file"
        elif details.startswith("failed to connect"):
            details = (
                f"no server answers at {arguments.server}; "
                f"run `palate serve`, or check --tls and the certificates ({details})"
            )
        raise PalateError(details) from None


def shown(text: str, width: int) -> str:
    """Control characters in users' text must not reach the terminal."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else text[: width - 1] + "…"


def _key(arguments: Namespace) -> str:
    content = _content(arguments, "key_file")
    key = os.environ.get(KEY_VARIABLE, "") if content is None else content.decode(errors="replace")
    if not re.fullmatch(r"[!-~]*", key := key.strip()):  # or gRPC's error would quote it
        raise InputError("the API key is not one word; give it as `palate key add` printed it")
    return key


def is_encrypted(arguments: Namespace) -> bool:
    return bool(arguments.tls or arguments.ca or arguments.certificate)


def _channel(arguments: Namespace) -> "grpc.Channel":
    import grpc

    if arguments.private_key and not arguments.certificate:
        raise InputError("--private-key needs its --certificate")
    if not is_encrypted(arguments):
        return grpc.insecure_channel(arguments.server, _OPTIONS)
    certificate = _content(arguments, "certificate")
    private_key = _content(arguments, "private_key") or certificate
    credentials = grpc.ssl_channel_credentials(_content(arguments, "ca"), private_key, certificate)
    return grpc.secure_channel(arguments.server, credentials, _OPTIONS)


def _content(arguments: Namespace, name: str) -> bytes | None:
    path = getattr(arguments, name)
    try:
        return path and path.read_bytes()
    except OSError as error:  # without the path, in case it is a key
        raise InputError(f"cannot read --{name.replace('_', '-')}: {error.strerror}") from None


def _signing(key: str) -> "grpc.UnaryUnaryClientInterceptor":
    import grpc

    class Signing(grpc.UnaryUnaryClientInterceptor):
        def intercept_unary_unary(self, continuation: Any, details: Any, request: Any) -> Any:
            headers = [("authorization", f"Bearer {key}")]
            return continuation(details._replace(metadata=headers), request)

    return Signing()
