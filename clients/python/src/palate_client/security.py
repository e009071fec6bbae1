"""API keys and TLS."""

import re
from pathlib import Path

import grpc

from palate_client.values import content_of

Pem = bytes | Path | None

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


def tls(
    ca: Pem = None, certificate: Pem = None, private_key: Pem = None
) -> grpc.ChannelCredentials:
    """Without `ca`, public authorities are trusted. The other two are for mutual TLS."""
    if (certificate is None) != (private_key is None):
        raise ValueError("mutual TLS needs both certificate and private_key")
    given = {"ca": ca, "private_key": private_key, "certificate": certificate}
    pems = [None if pem is None else content_of(pem, name) for name, pem in given.items()]
    return grpc.ssl_channel_credentials(*pems)


def require_loopback(address: str) -> None:
    if not _LOOPBACK.fullmatch(address):
        raise ValueError(
            f"the key would reach {address} unencrypted; give credentials=tls(), "
            "or key_without_tls=True on a network that you trust"
        )


def headers_of(key: str | None) -> tuple[tuple[str, str], ...]:
    if key is None:
        return ()
    if not re.fullmatch(r"[!-~]+", key := key.strip()):  # or gRPC's error would quote it
        raise ValueError("key is not one word; give it as `palate key add` printed it")
    return (("authorization", f"Bearer {key}"),)
