"""Typed settings, read from the optional palate.toml in the data folder."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field, structs

from palate.errors import InputError

SETTINGS_FILE = "palate.toml"
IMPRESSION = "impression"
ACTION_WEIGHTS = {
    IMPRESSION: 0.0,
    "search": 0.0,
    "click": 1.0,
    "watch": 1.0,
    "like": 2.0,
    "comment": 2.0,
    "share": 3.0,
    "dislike": -1.0,
}
MAX_CANDIDATES = 2000

Quota = Annotated[int, Meta(ge=0, le=MAX_CANDIDATES)]


class Quotas(Struct, frozen=True):
    """The most candidates each source may add. Served pages store a source's place: only append."""

    covisitation: Quota = 220
    short_term: Quota = 60
    long_term: Quota = 40
    als: Quota = 50
    fresh: Quota = 20
    group: Quota = 30
    trending: Quota = 80


# "catalogue" tops a page up when every other source has run dry.
SOURCES = ("catalogue", *Quotas.__struct_fields__)


class FeedSettings(Struct, frozen=True):
    candidates: Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] = 500
    temperature: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    seen_hold_back_hours: Annotated[float, Meta(ge=0, le=1e6)] = 72.0
    sources: Quotas = Quotas()


class EncoderSettings(Struct, frozen=True):
    text: str = "Xenova/all-MiniLM-L6-v2"


class RankerSettings(Struct, frozen=True):
    trees: Annotated[int, Meta(ge=1, le=5000)] = 300
    depth: Annotated[int, Meta(ge=1, le=16)] = 6
    early_stopping: bool = True
    scorer: Literal["auto", "tl2cgen"] = "auto"


class Settings(Struct):
    actions: dict[str, float] = field(default_factory=dict)
    feeds: dict[str, FeedSettings] = field(default_factory=dict)
    encoder: EncoderSettings = EncoderSettings()
    ranker: RankerSettings = RankerSettings()
    served_days: Annotated[int, Meta(ge=1)] = 30

    def __post_init__(self) -> None:
        self.actions = ACTION_WEIGHTS | {name.lower(): w for name, w in self.actions.items()}
        self.feeds = {"home": FeedSettings()} | self.feeds
        if self.actions[IMPRESSION]:
            raise ValueError("actions.impression must be 0, as it only says that an item was shown")
        for name, weight in self.actions.items():
            if not isfinite(weight) or abs(weight) > 1000:
                raise ValueError(f"actions.{name} must be between -1000 and 1000")


def load_settings(data: Path) -> Settings:
    path = data / SETTINGS_FILE
    if not path.exists():
        return Settings()
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        _refuse_unknown_keys(document, Settings, "")
        return msgspec.convert(document, Settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None


def nearest(name: str, known: Iterable[str]) -> str:
    return get_close_matches(name, list(known), n=1, cutoff=0)[0]


def _refuse_unknown_keys(value: object, kind: Any, prefix: str) -> None:
    if not isinstance(value, dict):
        return
    if get_origin(kind) is dict:
        kinds = dict.fromkeys(value, get_args(kind)[1])
    elif isinstance(kind, type) and issubclass(kind, Struct):
        kinds = {entry.name: entry.type for entry in structs.fields(kind)}
    else:
        return
    for key, inner in value.items():
        if key not in kinds:
            hint = nearest(key, kinds)
            raise ValueError(f"unknown key {prefix}{key}; did you mean {prefix}{hint}?")
        _refuse_unknown_keys(inner, kinds[key], f"{prefix}{key}.")
