"""A user's latest reviews, as their profile keeps them."""

from collections.abc import Iterable

from msgspec import msgpack, structs

from palate.records import Review

MAX_REVIEWS = 32
MAX_CHARACTERS = 1500
_decode = msgpack.Decoder(list[Review]).decode


def reviews_in(packed: bytes) -> list[Review]:
    """Oldest first. They name no user."""
    return _decode(packed) if packed else []


def with_reviews(packed: bytes, more: Iterable[Review]) -> bytes:
    """The latest review of each item. Repeats change nothing."""
    cut = (structs.replace(review, user=0, text=review.text[:MAX_CHARACTERS]) for review in more)
    latest = {r.item: r for r in sorted((*reviews_in(packed), *cut), key=lambda r: r.time)}
    kept = sorted(latest.values(), key=lambda review: (review.time, review.item))[-MAX_REVIEWS:]
    return msgpack.encode(kept) if kept else b""
