"""Endless scroll: signed page tokens, and what each page must leave out."""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b
from hmac import compare_digest
from typing import NamedTuple

from palate._ext.recent import Ring
from palate.errors import InputError
from palate.records import DAY
from palate.state.recent import MAX_HELD

MAX_SCROLL = 20_000
TOKEN_LIFE = DAY
# A token carries its scroll's latest keys, in case the ring loses them. The rest stay in the ring.
_CARRIED_BYTES = 8 * 60
_HEAD = struct.Struct("<qqQI")
_SIGNATURE_BYTES = 16
_LONGEST_TOKEN = 1024


class Scroll(NamedTuple):
    started: int
    last_time: int
    position: int = 0  # of its last page, in the ring
    length: int = 0
    latest: bytes = b""  # keys, in order


class Scrolls:
    def __init__(self, ring: Ring, key: bytes) -> None:
        self._ring = ring
        self._signer = blake2b(key=key, digest_size=_SIGNATURE_BYTES, person=b"page token 1")

    def open(self, token: str, user: int, feed: str, now: int) -> Scroll:
        if not token:
            return Scroll(now, now)
        try:
            payload = urlsafe_b64decode(token[:_LONGEST_TOKEN])[:-_SIGNATURE_BYTES]
            genuine = compare_digest(token, self._signed(payload, user, feed))
        except (ValueError, TypeError):
            genuine = False
        if not genuine:
            raise InputError(
                "page_token was altered, or is for another user or feed; "
                "leave it empty to start a new scroll"
            )
        started, last_time, position, count = _HEAD.unpack_from(payload)
        if now - last_time > TOKEN_LIFE:
            raise InputError("page_token has expired; leave it empty to start a new scroll")
        return Scroll(started, last_time, position, count, payload[_HEAD.size :])

    def shown(self, scroll: Scroll, user: int, now: int) -> tuple[Scroll, bytes]:
        """The keys of the scroll's earlier pages. A page that a retry replaced is not one."""
        if 8 * scroll.length <= len(scroll.latest):
            return scroll, scroll.latest
        keys, ageing = self._ring.scroll(user, scroll.last_time, scroll.position, scroll.length)
        if len(keys) < len(scroll.latest):
            keys, ageing = scroll.latest, True
        if ageing:
            scroll = scroll._replace(position=self._ring.append(user, now, 0, keys, carried=True))
        return scroll, keys

    def held(self, scroll: Scroll, user: int, hold_back: int) -> bytes:
        """The keys that the user was served shortly before the scroll began."""
        return self._ring.served(user, scroll.started - hold_back, scroll.started, MAX_HELD)

    def advance(self, scroll: Scroll, user: int, feed: str, now: int, keys: bytes) -> str:
        """Remember a page, and return the token of the next, unless the scroll is at its limit."""
        position = self._ring.append(user, now, scroll.position, keys)
        if (count := scroll.length + len(keys) // 8) >= MAX_SCROLL:
            return ""
        latest = (scroll.latest + keys)[-_CARRIED_BYTES:]
        return self._signed(_HEAD.pack(scroll.started, now, position, count) + latest, user, feed)

    def _signed(self, payload: bytes, user: int, feed: str) -> str:
        signer = self._signer.copy()
        signer.update(b"%d %d %b%b" % (user, len(payload), payload, feed.encode()))
        return urlsafe_b64encode(payload + signer.digest()).decode()
