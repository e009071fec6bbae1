"""Which of a file's columns is which of our fields."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from palate.config import nearest
from palate.errors import InputError
from palate.ingest.rules import quoted


@dataclass(frozen=True)
class FileKind:
    name: str
    ids: tuple[str, ...]
    aliases: Mapping[
        str, str
    ]  # each field's other names, in plain form; a bar precedes lesser ones


_USER = "user uid customerid visitorid memberid reviewerid"
_ITEM = "item iid movieid productid articleid postid videoid trackid songid bookid sku asin"
_TIME = "time ts date datetime eventtime eventtimestamp eventdate createdat unixtime unixreviewtime"
_RATING = "stars overall starrating"
ITEMS = FileKind(
    "items",
    ("item_id",),
    {
        "item_id": f"id {_ITEM}",
        "title": "name headline itemname productname movietitle",
        "text": "description body",
        "categories": "category genres genre",
        "author_id": "author creatorid",
        "created": "createdat published publishedat",
        "expires": "expiresat expiry",
        "hidden": "ishidden",
        "vector": "embedding",
        "image": "",
        "video": "",
    },
)
# In order of preference. These often hold URLs or other text, so their cells decide: media_paths.py
MEDIA_ALIASES = {
    "image": "imagepath imagefile imagefilename img imgpath photo photopath picture picturepath "
    "imageurl imgurl photourl pictureurl poster posterpath posterurl cover coverimage "
    "thumbnail thumbnailpath thumbnailurl thumb",
    "video": "videopath videofile videofilename clip clippath videourl clipurl",
}
USERS = FileKind("users", ("user_id",), {"user_id": f"id {_USER}", "age": "", "gender": "sex"})
EVENTS = FileKind(
    "events",
    ("user_id", "item_id"),
    {
        "user_id": _USER,
        "item_id": _ITEM,
        "timestamp": _TIME,
        "action": "event eventtype feedbacktype",
        "value": "eventvalue",
        "rating": _RATING,
        "event_id": "",
        "query": "searchquery",
    },
)
REVIEWS = FileKind(
    "reviews",
    ("user_id", "item_id"),
    {
        "user_id": f"{_USER} | reviewer",
        "item_id": f"{_ITEM} | parentasin businessid listingid hotelid recipeid appid",
        "timestamp": f"{_TIME} | reviewtime reviewdate dateadded created",
        "rating": f"{_RATING} | score reviewscore reviewrating overallrating",
        "text": "reviewtext reviewbody reviewcontent | review | body content comment comments",
        "event_id": "",
    },
)
FOLLOWS = FileKind(
    "follows",
    ("user_id", "author_id"),
    {
        "user_id": f"{_USER} follower followerid subscriber subscriberid fromuserid source",
        "author_id": "author creatorid channelid followee followeeid followed followedid "
        "followeduserid following followingid friend friendid touserid target",
        "kind": "type relation relationtype relationship",
    },
)
GRAPH = FileKind(
    "graph",
    ("head", "relation", "tail"),
    {
        "head": "h headid headidtoken headentity subject subj source sourceid src from",
        "relation": "r relationid relationidtoken rel relationtype relationship predicate pred "
        "property edge edgetype type",
        "tail": "t tailid tailidtoken tailentity object obj target targetid dst to",
    },
)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def check_overrides(overrides: Mapping[str, str]) -> None:
    kinds = (ITEMS, USERS, EVENTS, REVIEWS, FOLLOWS, GRAPH)
    fields = [field for kind in kinds for field in kind.aliases]
    for field in overrides:
        if field not in fields:
            raise InputError(
                f"--column {field}: Palate has no such field; did you mean "
                f"{nearest(field, fields)}? Write --column FIELD=YOUR_HEADER"
            )


def candidates(
    header: Sequence[str], kind: FileKind, overrides: Mapping[str, str]
) -> dict[str, list[int]]:
    """Each field's places: by --column, else by its own name, else by an alias."""
    names = [plain(name) for name in header]
    found: dict[str, list[int]] = {}
    for field, name in overrides.items():
        places = [place for place, each in enumerate(header) if each.strip() == name]
        places = places or [place for place, each in enumerate(names) if each == plain(name)]
        if places and field in kind.aliases:
            found[field] = places
    taken = {place for places in found.values() for place in places}
    for field, aliases in kind.aliases.items():
        for wanted in ([plain(field)], *map(str.split, aliases.split("|"))):
            places = [p for p, name in enumerate(names) if name in wanted and p not in taken]
            if places:
                found.setdefault(field, places)
    return found


def names_ids(header: Sequence[str], kind: FileKind, overrides: Mapping[str, str]) -> bool:
    return candidates(header, kind, overrides).keys() >= set(kind.ids)


def missing_ids(header: Sequence[str], kind: FileKind, overrides: Mapping[str, str]) -> str:
    found = candidates(header, kind, overrides)
    field = next(field for field in kind.ids if field not in found)
    names = ", ".join(map(quoted, header[:20])) or "nothing"
    *others, last = kind.ids
    wanted = f"{', '.join(others)} and {last}" if others else last
    return (
        f"no {field} column among {names}; start the file with a header that names "
        f"{wanted}, or pass --column {field}=YOUR_HEADER"
    )


def match_fields(
    header: Sequence[str], kind: FileKind, overrides: Mapping[str, str]
) -> dict[str, list[int]]:
    """One place for each field that is present; two for a date beside a time of day."""
    if not names_ids(header, kind, overrides):
        raise InputError(missing_ids(header, kind, overrides))
    found = candidates(header, kind, overrides)
    for field, places in found.items():
        places.sort(key=lambda place: plain(header[place]))
        if len(places) > 1 and [plain(header[place]) for place in places] != ["date", "time"]:
            names = " and ".join(quoted(header[place]) for place in places)
            raise InputError(
                f"columns {names} could each be {field}; rename one, or choose with "
                f"--column {field}={header[places[0]]}"
            )
    return found
