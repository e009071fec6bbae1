"""Endless scroll: signed page tokens."""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b
from hmac import compare_digest

from palate.errors import InputError
from palate.records import DAY
from palate.storage.scroll_memory import CARRIED_BYTES, Scroll, ScrollMemory

MAX_SCROLL = 20_000
TOKEN_LIFE = DAY
_HEAD = struct.Struct("<qqQI")
_SIGNATURE_BYTES = 16
_LONGEST_TOKEN = 1024


class Scrolls:
    def __init__(self, memory: ScrollMemory, key: bytes) -> None:
        self.memory = memory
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

    def advance(
        self, scroll: Scroll, user: int, feed: str, hold_back: int, now: int, keys: bytes
    ) -> str:
        """Remember a page, and return the token of the next, unless the scroll is at its limit."""
        position = self.memory.remember(user, scroll, hold_back, now, keys)
        if (count := scroll.length + len(keys) // 8) >= MAX_SCROLL:
            return ""
        latest = (scroll.latest + keys)[-CARRIED_BYTES:]
        return self._signed(_HEAD.pack(scroll.started, now, position, count) + latest, user, feed)

    def _signed(self, payload: bytes, user: int, feed: str) -> str:
        signer = self._signer.copy()
        signer.update(b"%d %d %b%b" % (user, len(payload), payload, feed.encode()))
        return urlsafe_b64encode(payload + signer.digest()).decode()
