"""The keys in Valkey, and what they hold. See docs/cluster.md before a change."""

from hashlib import blake2b

from msgspec import Struct, msgpack

from palate.storage.store import NO_PROFILE, Profile

# In each bucket. All but AT are followed by eight bytes: a user's key, or as said.
AT = b"at"  # the log position that the bucket reflects
PROFILE = b"p"  # a digest of the origins, and then the fields that are not stamped
STAMPED = b"t"  # that digest, the stamp, and the stamped fields
EVENT_KEYS = b"k"  # a hash from each key to the position that claimed it
BEFORE = b"b"  # by position: the profile that a merge or an erasure started from
SERVED = b"r"
SCROLL = b"s"  # by a random number
# In the first bucket.
DONE = b"done"  # the position that every bucket has reached
ARCHIVED = b"archived"  # up to this position, the log is in the shared folder
FACTS = b"facts"
VERDICTS = b"verdicts"  # by position, for the records that do not count in full
LEASE = b"lease "

DIGEST_BYTES = 8
_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder().decode


class Verdict(Struct, array_like=True):
    position: int
    is_new: bytes = b""  # a bit for each event
    repeats: int = 0
    refusal: str = ""


decode_verdict = msgpack.Decoder(Verdict).decode


def word(number: int) -> bytes:
    return number.to_bytes(8, "little", signed=True)


def number_of(packed: bytes) -> int:
    return int.from_bytes(packed, "little", signed=True)


def origins_digest(profile: Profile) -> bytes:
    return blake2b(_encode(profile.origins), digest_size=DIGEST_BYTES).digest()


def packed_profile(profile: Profile) -> bytes:
    return origins_digest(profile) + _encode(profile.folded)


def packed_stamped(profile: Profile) -> bytes:
    return origins_digest(profile) + word(profile.tastes_stamp) + _encode(profile.stamped[1:])


def stamp_of(profile: bytes, stamped: bytes | None) -> int:
    """The starts of the two values will do."""
    if stamped and stamped[:DIGEST_BYTES] == profile[:DIGEST_BYTES]:
        return number_of(stamped[DIGEST_BYTES : DIGEST_BYTES + 8])
    return 0


def unpacked_profile(profile: bytes | None, stamped: bytes | None = None) -> Profile:
    if not profile:
        return NO_PROFILE
    rest = _decode(memoryview(profile)[DIGEST_BYTES:])
    if stamped and (stamp := stamp_of(profile, stamped)):
        return Profile(stamp, *_decode(stamped[DIGEST_BYTES + 8 :]), *rest)
    return Profile(*NO_PROFILE.stamped, *rest)
