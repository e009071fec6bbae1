"""Finds the reviews that may say who wrote them."""

import re
import unicodedata

from palate.records import Review, key_of

_NAME = r"(?-i:[A-Z][a-z]+)"
_KIN = r"wife|husband|son|daughter|brother|sister|mother|father|mom|dad|friend|partner|teacher"
_ENDINGS = r"com|net|org|edu|gov|info|biz|io|co|tv|fm|ly|uk|de|fr|ru|ca|au|app|dev|xyz"
_CONTACT = re.compile(
    rf"""
    @\s?[^\W\d] | \w@\w | [(\[]\s*(at|dot)\s*[)\]] | \bdot\s+({_ENDINGS})\b
    | :// | \bwww\b | \w\.({_ENDINGS})\b | \w\.[a-z]{{2,}}/\w | \w\.(?-i:[a-z]{{2,}})\.\w
    | \b(gmail|hotmail|icloud|protonmail)\b | \bu/\w | \w\#\d{{4}}
    | \d([\s().\-/\u2010-\u2015]{{0,3}}\d){{6}}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_INTRODUCTION = re.compile(
    rf"""
    \b( (my|our)\s+(\w+('s)?\s+)?
        (name|nickname|user\s?name|handle|address|e-?mail|channel|blog|web\s?site|profile)
      | (i\s+am|i'?m|name'?s|this\s+is|it'?s\s+me,?|we\s+are|we're)\s+{_NAME}
      | (i\s+am|i'?m)\s+(called|named|known\s+as) | i\s+go\s+by | (hi|hello|hey)\W+(i\s+am|i'?m)
      | (call|text|contact|e-?mail|message|dm|pm|find|follow|add|reach)\s+me
      | (i|we)\s+(live|work|teach|study)\s+(in|at|on|for|near)\s+(the\s+)?(?-i:[A-Z0-9])
      | (my|our)\s+({_KIN}|band|company|shop),?\s+(is\s+)?((called|named)|{_NAME})
      | (insta(gram)?|twitter|tiktok|facebook|snapchat|telegram|whatsapp|discord|soundcloud)\b
    )
    | (^|[.!?]\s+){_NAME}(\s{_NAME})?\s+here\s?[,.!:]
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SIGNATURE = re.compile(
    rf"([-~\u2013\u2014]|\b(thanks|thank\s+you|regards|cheers|sincerely|signed)\W)\s*{_NAME}"
    r"(\s+(?-i:[A-Z])\w*\.?){0,2}\W*$",
    re.IGNORECASE,
)
_SIGNATURE_CHARACTERS = 80
_PERSON = re.compile(
    r"(?i:(^|[^a-z])(user|uploader|owner|seller|reviewer|contact|e-?mail|phone|id$|by$))|[a-z](Id|ID|By)$"
)
_ID = re.compile(r"\w[\w-]{3,}")


def has_contact(text: str) -> bool:
    """An e-mail address, a link, a handle or a phone number."""
    return bool(_CONTACT.search(_plain(text)))


def names_a_person(attribute: str) -> bool:
    """Whether an attribute of this name may hold a user's id."""
    return bool(_PERSON.search(attribute))


def identifies(review: Review) -> bool:
    """It judges the whole review, since a sentence's end can fall inside an address."""
    text = _plain(review.text)
    return bool(
        _CONTACT.search(text)
        or _INTRODUCTION.search(text)
        or _SIGNATURE.search(text[-_SIGNATURE_CHARACTERS:])
        or review.user in map(key_of, set(_ID.findall(text)))
    )


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
