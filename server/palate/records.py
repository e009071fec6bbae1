"""What the log holds. These types are the stored format: see docs/storage.md before a change."""

from collections.abc import Iterable
from hashlib import blake2b
from time import time_ns
from typing import Any, Literal

import numpy as np
from msgspec import Struct, msgpack, structs
from numpy.typing import NDArray

# Times are microseconds since 1970, UTC.
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
END_OF_TIME = 2**63 - 1

Table = NDArray[Any]  # a structured array
Keys = NDArray[np.int64]
Rows = NDArray[np.int32]
Mask = NDArray[np.bool_]
Reals = NDArray[np.float64]
Floats = NDArray[np.float32]
Halves = NDArray[np.float16]

NO_ITEM = 0
EVENT = np.dtype(
    [
        ("user", "<i8"),  # key_of(user_id)
        ("item", "<i8"),  # key_of(item_id), or NO_ITEM for a bare search
        ("time", "<i8"),
        ("key", "<i8"),  # tells a retry from a new event of the same user; 0 is always new
        ("action", "<u4"),  # code_of(action)
        ("value", "<f4"),  # NaN when absent
        ("rating", "<f4"),  # NaN when absent
        ("searched", "?"),  # it has a query
    ]
)


def wall_clock() -> int:
    return time_ns() // 1000


def key_of(text: str) -> int:
    """The stable 64-bit key of an id. The hash is cryptographic, so no id can pose as another."""
    return digest_of(text.encode())


def digest_of(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest(), "little", signed=True)


def keys_of(texts: Iterable[str]) -> Keys:
    return np.fromiter(map(key_of, texts), np.int64)


def pair_keys(first: Keys, second: Keys) -> Keys:
    """One key for each pair of keys."""
    return first * 0x2545F4914F6CDD1D + second


def code_of(name: str) -> int:
    """A 32-bit key, for small vocabularies such as actions and authors."""
    return key_of(name) & 0xFFFFFFFF


MediaKind = Literal["image", "video"]
MEDIA_KINDS: tuple[MediaKind, ...] = ("image", "video")
Modality = Literal["text", "image", "video"]
MODALITIES: tuple[Modality, ...] = ("text", *MEDIA_KINDS)


class Media(Struct, omit_defaults=True, frozen=True, gc=False):
    """A file in the data folder, or the reason why it was not taken."""

    digest: str = ""
    problem: str = ""


class Item(Struct, omit_defaults=True, gc=False):
    item_id: str
    title: str = ""
    text: str = ""
    categories: tuple[str, ...] = ()
    author_id: str = ""
    created: int | None = None
    expires: int | None = None
    hidden: bool = False
    vector: bytes = b""  # little-endian float32
    attributes: dict[str, str] = {}
    image: Media | None = None
    video: Media | None = None


class User(Struct, omit_defaults=True, gc=False):
    user_id: str
    age: int | None = None
    gender: str = ""  # "f", "m", another word in lower case, or empty
    attributes: dict[str, str] = {}


class Items(Struct, tag="items"):
    """Items, each replacing any earlier one of its id."""

    items: list[Item]
    from_file: bool = False
    keeps_hides: bool = False  # for a file that says nothing of what is hidden
    received: int = 0  # the time of the call; 0 for a file
    offsets: dict[str, int] = {}  # facts: how far it takes each partition of the items topic


class Deletions(Struct, tag="deletions"):
    item_ids: list[str]
    offsets: dict[str, int] = {}  # as in Items


class Users(Struct, tag="users"):
    """Users, each replacing what was declared for its id."""

    users: list[User]


class Events(Struct, tag="events", omit_defaults=True):
    """Events in order of arrival, with the distinct names behind their keys."""

    packed: bytes
    user_ids: list[str]
    item_ids: list[str]
    actions: list[str]
    queries: list[str] = []  # one for each event, or none at all
    feed_ids: list[str] = []  # likewise
    received: int = 0  # the time of the call; 0 for a file
    burst: int = 0  # the second in which a burst that was then under way began
    teaser_ids: list[str] = []  # one for each event, or none at all

    @property
    def table(self) -> Table:
        return np.frombuffer(self.packed, EVENT)

    def select(self, rows: NDArray[np.intp]) -> "Events":
        return structs.replace(
            self,
            packed=self.table[rows].tobytes(),
            queries=self.queries and [self.queries[row] for row in rows],
            feed_ids=self.feed_ids and [self.feed_ids[row] for row in rows],
            teaser_ids=self.teaser_ids and [self.teaser_ids[row] for row in rows],
        )


FOLLOW, FRIEND, BLOCK, MUTE = 1, 2, 3, 4
RELATION = np.dtype([("user", "<i8"), ("author", "<i8"), ("kind", "u1"), ("remove", "?")])


class Relations(Struct, tag="relations"):
    """Changes in order of arrival. Both sides are key_of their id."""

    packed: bytes
    received: int = 0  # the time of the call; 0 for a file

    @property
    def table(self) -> Table:
        return np.frombuffer(self.packed, RELATION)


Triple = tuple[str, str, str]  # head, relation and tail


class Triples(Struct, tag="triples"):
    """Facts of the knowledge graph. A head or a tail that equals an item's id is that item."""

    triples: list[Triple]
    replaces: bool = False  # all the earlier ones


class Review(Struct, array_like=True, gc=False):
    user: int  # a key, as is the item
    item: int
    time: int
    rating: float  # rescaled to 1 to 5; NaN when absent
    text: str


class Reviews(Struct, tag="reviews"):
    """Of one user's reviews of an item, the latest counts."""

    reviews: list[Review]


class ItemTeasers(Struct, array_like=True, gc=False):
    item_id: str
    source: int  # a digest of the words that they were written from; new words void them
    texts: list[str]


class Teasers(Struct, tag="teasers"):
    """Each entry replaces its item's earlier teasers."""

    items: list[ItemTeasers]


class Problems(Struct, tag="problems"):
    """Why files cannot be used, by digest. An empty reason clears an earlier one."""

    kind: MediaKind
    reasons: dict[str, str]


class Merge(Struct, tag="merge"):
    """What the log has of one user up to here is another's."""

    user: int
    into: int
    time: int


class Erasure(Struct, tag="erasure"):
    """What the log has of a user up to here is void, and compaction removes it."""

    user: int
    time: int


Record = (
    Items
    | Deletions
    | Users
    | Events
    | Relations
    | Triples
    | Reviews
    | Teasers
    | Problems
    | Merge
    | Erasure
)

encode_record = msgpack.Encoder().encode
decode_record = msgpack.Decoder(Record).decode


class _Kind(Struct):
    type: str


_decode_kind, _decode_events = msgpack.Decoder(_Kind).decode, msgpack.Decoder(Events).decode


def decode_if_events(packed: bytes) -> Events | None:
    """A record of another kind is skipped, which is far quicker than making its objects."""
    return _decode_events(packed) if _decode_kind(packed).type == "events" else None
