"""The symbols that reflection can look up."""

from typing import Any

from google.protobuf import descriptor_pool


class Symbols:
    """Protobuf's own pool finds no method by its name, which is how ghz asks."""

    def __init__(self) -> None:
        self._pool = descriptor_pool.Default()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def FindFileContainingSymbol(self, symbol: str) -> Any:
        try:
            return self._pool.FindFileContainingSymbol(symbol)
        except KeyError:
            return self._pool.FindMethodByName(symbol).containing_service.file
