"""Who may call: where a server may listen, and what a key allows."""

import logging
from pathlib import Path
from typing import Literal, NamedTuple

from grpc import StatusCode

from palate.api.addresses import is_loopback
from palate.api.keys import SCOPES, Key, Scope, keys_path, read_keys, scopes_of, uses_keys
from palate.config.server import ServerSettings
from palate.errors import InputError
from palate.state.control import LOCKED, Control

Need = Literal[Scope, "any", "nothing"]  # of a caller: a key with a scope, any key, or none
Headers = tuple[tuple[str, str | bytes], ...]
_log = logging.getLogger(__name__)


class Refusal(NamedTuple):
    code: StatusCode
    message: str


_NO_KEY = Refusal(
    StatusCode.UNAUTHENTICATED,
    "this server needs an API key; send the header `authorization: Bearer KEY`",
)
_WRONG_KEY = Refusal(
    StatusCode.UNAUTHENTICATED, "the API key is unknown or revoked; `palate key add` makes one"
)
_NO_KEYS = Refusal(StatusCode.UNAVAILABLE, "the server cannot read its API keys; its log says why")
_LACKING = {
    scope: Refusal(StatusCode.PERMISSION_DENIED, f"this call needs a key with the {scope} scope")
    for scope in SCOPES
}


def check_exposure(data: Path, settings: ServerSettings, addresses: list[str]) -> bool:
    """Refuse to start a server that strangers could use. Returns whether it needs keys."""
    keyed = uses_keys(data, settings)
    if keyed and not read_keys(keys_path(data, settings)):
        _log.warning("there are no API keys, so every call is refused; run `palate key add`")
    for address in addresses:
        if is_loopback(address):
            continue
        if not keyed and not settings.client_ca:
            raise InputError(
                f"anyone who reaches {address} could read and change everything; "
                "make a key with `palate key add`, set client_ca under [server] for mutual TLS, "
                "or listen on 127.0.0.1"
            )
        if not settings.certificate:
            _log.warning("keys reach %s unencrypted; set a certificate under [server]", address)
    return keyed


class Keyring:
    """Once a server has needed keys, it does until it stops, whatever becomes of the file."""

    def __init__(self, data: Path, settings: ServerSettings, speaks: bool = False) -> None:
        """Of a server's processes, one speaks for all in the log."""
        self._data, self._settings, self._speaks = data, settings, speaks
        self._words, self._path = Control(data).words, keys_path(data, settings)
        self._keys: dict[str, Key] | None = None
        self._needed, self._failures = False, 0
        self.reload()

    def reload(self) -> None:
        if not self._words[LOCKED] and not uses_keys(self._data, self._settings):
            return
        self._words[LOCKED] = 1
        try:
            keys = {key.id: key for key in read_keys(self._path)}
        except InputError as error:
            self._failures += 1
            if self._failures == 2:  # the first time, a writer may be halfway
                self._keys = None
                if self._speaks:
                    _log.error("refusing every call: %s", error)
        else:
            if self._speaks and keys != self._keys:
                _log.info("API keys: %s", ", ".join(key.name for key in keys.values()) or "none")
            self._keys, self._failures = keys, 0
        self._needed = True

    def refusal(self, headers: Headers, need: Need) -> Refusal | None:
        if not self._needed or need == "nothing":
            return None
        if (keys := self._keys) is None:
            return _NO_KEYS
        for name, value in headers:
            if name == "authorization" and isinstance(value, str):
                scheme, _, secret = value.partition(" ")
                if scheme.lower() != "bearer":
                    break
                if (scopes := scopes_of(secret, keys)) is None:
                    return _WRONG_KEY
                return None if need == "any" or need in scopes else _LACKING[need]
        return _NO_KEY
