"""The [reasons] tables: the words that viewers are shown."""

from string import Formatter

from msgspec import Struct, structs

DEFAULT_LANGUAGE = "default"
_LONGEST = 500


class Templates(Struct, frozen=True):
    """Up to `row_for_you`, they are in the order of ReasonKind in feed.proto."""

    liked: str | None = None
    also_liked: str | None = None
    similar: str | None = None
    lasting: str | None = None
    path: str | None = None
    aspects: str | None = None
    tastes: str | None = None
    following: str | None = None
    search: str | None = None
    again: str | None = None
    trending: str | None = None
    popular: str | None = None
    new: str | None = None
    discovery: str | None = None
    different: str | None = None
    pinned: str | None = None
    catalogue: str | None = None
    row_for_you: str | None = None
    row_because_you_watched: str | None = None
    row_trending: str | None = None
    row_category: str | None = None
    row_different: str | None = None
    separator: str | None = None
    last_separator: str | None = None

    def __post_init__(self) -> None:
        for name, template in self.given().items():
            if len(template) > _LONGEST:
                raise ValueError(f"{name} may have at most {_LONGEST} characters")
            allowed = _placeholders(ENGLISH[name])
            if unknown := _placeholders(template) - allowed:
                remedy = f"use {' or '.join(sorted(allowed))}" if allowed else "it has none"
                raise ValueError(f"{name}: there is no placeholder {min(unknown)}; {remedy}")

    def given(self) -> dict[str, str]:
        return {name: text for name, text in structs.asdict(self).items() if text is not None}


ENGLISH = {
    "liked": "Because you liked “{item}”",
    "also_liked": "People who liked “{item}” also liked this",
    "similar": "Similar to “{item}”",
    "lasting": "In line with a lasting interest in things like “{item}”",
    "path": "Connected to “{item}” through {link}",
    "aspects": "You might be interested in {features}, on which this item performs well",
    "tastes": "Close to your tastes",
    "following": "From an author you follow",
    "search": "Related to your searches",
    "again": "You liked this before",
    "trending": "Trending now",
    "popular": "Popular",
    "new": "New",
    "discovery": "Something to discover",
    "different": "Something different",
    "pinned": "Pinned",
    "catalogue": "More from the catalogue",
    "row_for_you": "For you",
    "row_because_you_watched": "Because you watched {item}",
    "row_trending": "Trending",
    "row_category": "{category}",
    "row_different": "Something Completely Different",
    "separator": ", ",
    "last_separator": " and ",
}


def _placeholders(template: str) -> set[str]:
    """As written, so that one with an attribute or a format is unknown."""
    return {
        f"{{{name}{'!' + conversion if conversion else ''}{':' + form if form else ''}}}"
        for _, name, form, conversion in Formatter().parse(template)
        if name is not None
    }
