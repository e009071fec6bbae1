"""The [server] table. A running server keeps the one that it started with."""

from typing import Annotated

from msgspec import Meta, Struct

KEYS_FILE = "keys.json"


class ServerSettings(Struct, frozen=True):
    # Paths start from the data folder.
    keys_file: str = ""  # empty: keys.json, if it is there
    certificate: str = ""
    private_key: str = ""
    client_ca: str = ""  # with it, callers need a certificate too
    metrics: str = ""  # an address
    backlog: Annotated[int, Meta(ge=8, le=4096)] = 64  # calls of one kind, in one worker
    drain_seconds: Annotated[float, Meta(ge=0, le=600)] | None = None  # 0 on loopback, else 5

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.private_key):
            raise ValueError("TLS needs both a certificate and its private_key")
        if self.client_ca and not self.certificate:
            raise ValueError("client_ca needs the server's own certificate and private_key too")
