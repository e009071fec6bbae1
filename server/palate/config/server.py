"""The [server] table."""

from msgspec import Struct


class ServerSettings(Struct, frozen=True):
    pass
