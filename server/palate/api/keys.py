"""API keys. The file holds their hashes only, so it can be kept anywhere."""

import os
import re
import secrets
from collections.abc import Collection
from datetime import UTC, datetime
from hashlib import sha256
from hmac import compare_digest
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import DecodeError, Meta, Struct, json

from palate.config.server import KEYS_FILE, ServerSettings
from palate.errors import InputError, NotFoundError
from palate.storage.durable import replace_file
from palate.storage.locks import folder_lock

Scope = Literal["read", "write", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
# A key is this, an id that is no secret, "_", and 256 random bits. No guess can find those, so
# the hash need not be slow.
_PREFIX = "palate_"
_ID = slice(len(_PREFIX), len(_PREFIX) + 8)
_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,47}\Z"


class Key(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=_NAME)]
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
    scopes: tuple[Scope, ...]
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    created: datetime


def keys_path(data: Path, settings: ServerSettings) -> Path:
    return data / (settings.keys_file or KEYS_FILE)


def uses_keys(data: Path, settings: ServerSettings) -> bool:
    """A broken link counts: it may be a secret that failed to mount."""
    return bool(settings.keys_file) or os.path.lexists(keys_path(data, settings))


def read_keys(path: Path) -> list[Key]:
    try:
        return json.decode(path.read_bytes(), type=list[Key])
    except OSError as error:
        cause = error.strerror
    except (DecodeError, ValueError):  # its words could quote a key that was pasted in
        cause = "it is damaged"
    raise InputError(f"cannot read the keys in {path}: {cause}; restore it, or make new keys")


def add_key(data: Path, path: Path, name: str, scopes: Collection[Scope]) -> str:
    """Returns the key, which cannot be had again."""
    if not re.match(_NAME, name):
        raise InputError("a key's name is 1 to 48 letters, digits, dots, dashes and underscores")
    with folder_lock(data, "key", wait=True):
        keys = read_keys(path) if path.exists() else []
        if any(key.name == name for key in keys):
            raise InputError(f"there is already a key named {name}; choose another name")
        secret = f"{_PREFIX}{secrets.token_hex(4)}_{secrets.token_hex(32)}"
        granted = tuple(scope for scope in SCOPES if scope in scopes)
        now = datetime.now(UTC).replace(microsecond=0)
        _write(path, [*keys, Key(name, secret[_ID], granted, _hash(secret), now)])
    return secret


def revoke_key(data: Path, path: Path, name: str) -> int:
    """Returns how many are left. The file stays when none is, and so the server stays shut."""
    with folder_lock(data, "key", wait=True):
        keys = read_keys(path) if path.exists() else []
        kept = [key for key in keys if key.name != name]
        if len(kept) == len(keys):  # the name is not repeated, as it may be a key
            raise NotFoundError("no key has that name; `palate key list` shows the names")
        _write(path, kept)
    return len(kept)


def scopes_of(secret: str, keys: dict[str, Key]) -> tuple[Scope, ...] | None:
    """None unless it is one of the keys, which go by id."""
    key = keys.get(secret[_ID])
    return key.scopes if key and compare_digest(_hash(secret), key.sha256) else None


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def _write(path: Path, keys: list[Key]) -> None:
    replace_file(path, json.format(json.encode(keys)) + b"\n")
