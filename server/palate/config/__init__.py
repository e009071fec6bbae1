"""Typed settings, read from the optional palate.toml in the data folder."""

import os
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from math import inf, isfinite
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field, inspect

from palate.config.cluster import ClusterSettings
from palate.config.reasons import Templates
from palate.config.server import ServerSettings
from palate.config.upkeep import UpkeepSettings
from palate.errors import InputError
from palate.filtering import Filter

SETTINGS_FILE = "palate.toml"
STORE_FILE = "palate.db"  # of an embedded installation
TOKEN_KEY = "token.key"
# A server's processes keep the back end that it started with, whatever the file comes to say.
PINNED_CLUSTER = "PALATE_PINNED_CLUSTER"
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
    """The most candidates that each source may add, in the order in which they do."""

    following: Quota = 60
    again: Quota = 40
    search: Quota = 30
    thumbs: Quota = 30
    sequence: Quota = 100
    graph: Quota = 15
    covisitation: Quota = 220
    short_term: Quota = 60
    long_term: Quota = 40
    als: Quota = 50
    matching: Quota = 200
    fresh: Quota = 20
    group: Quota = 30
    trending: Quota = 80


def only_sources(**quotas: int) -> Quotas:
    return Quotas(**dict.fromkeys(Quotas.__struct_fields__, 0) | quotas)


# "catalogue" tops the candidates up when the other sources run dry. The next after "pinned" are
# not proposed but drawn, each for one slot.
SOURCES = ("catalogue", "pinned", "explore", "bandit", "different", *Quotas.__struct_fields__)
Authors = Literal["everyone", "followed", "others"]
AUTHORS = get_args(Authors)
_BUILT_IN_FEEDS: dict[str, dict[str, Any]] = {
    "home": {},
    "subscriptions": {"authors": "followed"},
    "recommendations": {"authors": "others"},
    "trending": {"draw": "trending"},
    "different": {"draw": "different"},
}
Hours = Annotated[float, Meta(ge=0)]
Spacing = Annotated[int, Meta(ge=0, le=20)]
Slots = Annotated[int, Meta(ge=0, le=10_000)]


class Boost(Struct, frozen=True):
    filter: Filter
    times: Annotated[float, Meta(ge=1e-9, le=1e9)]


class FeedSettings(Struct, frozen=True):
    candidates: Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] = 500
    sources: Quotas = Quotas()
    fill: bool = True
    authors: Authors = "everyone"
    filter: Filter | None = None
    boosts: Annotated[tuple[Boost, ...], Meta(max_length=20)] = ()
    pinned: Annotated[tuple[str, ...], Meta(max_length=500)] = ()
    author_spacing: Spacing = 1
    category_spacing: Spacing = 0
    duplicate_similarity: Annotated[float, Meta(ge=0, le=1)] = 0.0
    dislike_penalty: Annotated[float, Meta(ge=0, le=1e6)] = 2.0
    draw: Literal["ranked", "trending", "different"] = "ranked"
    explore_after: Slots = 10
    explore_every: Slots = 6
    newcomer_every: Slots = 3
    search_every: Slots = 7
    swap_rate: Annotated[float, Meta(ge=0, le=0.5)] = 0.02
    temperature: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    served_hold_back_hours: Hours = 1.0
    seen_hold_back_hours: Hours = 72.0
    engaged_hold_back_hours: Hours = inf
    teasers: bool = False

    @property
    def repeats(self) -> bool:
        return isfinite(self.engaged_hold_back_hours)


class EncoderSettings(Struct, frozen=True):
    text: str = "sentence-transformers/all-MiniLM-L6-v2"
    image: str = "facebook/dinov2-small"
    video: str = "timm/efficientnet_b0.ra_in1k"  # reads the frames
    adapt_steps: Annotated[int, Meta(ge=0, le=1_000_000)] = 0


GraphModel = Literal["transe", "transh", "transr", "sme", "ntn", "mlp", "nam"]
SecondPassModel = Literal["xdeepfm", "dkn", "ripplenet", "mkr"]


class ModelSettings(Struct, frozen=True):
    sequence: bool = False
    graph: Literal[GraphModel, ""] = ""
    second_pass: Literal[SecondPassModel, ""] = ""
    graph_training: Literal["", "successive", "joint", "alternate"] = ""  # empty: the model's own
    infer: Annotated[tuple[str, ...], Meta(max_length=16)] = ()
    aspects: bool = True  # DEAML, if there are reviews
    explainer: bool = False
    minutes: Annotated[float, Meta(gt=0, le=1e5)] = 5.0  # for each model, at most


class RankerSettings(Struct, frozen=True):
    trees: Annotated[int, Meta(ge=1, le=5000)] = 300
    depth: Annotated[int, Meta(ge=1, le=16)] = 6
    early_stopping: bool = True
    scorer: Literal["auto", "tl2cgen"] = "auto"
    correct: Literal["nothing", "served", "everything"] = "served"
    file: str = ""  # a model that was trained elsewhere


class Settings(Struct):
    actions: dict[str, float] = field(default_factory=dict)
    value_scales: dict[str, Annotated[float, Meta(ge=0, le=1e30)]] = field(default_factory=dict)
    feeds: dict[str, FeedSettings] = field(default_factory=dict)
    reasons: dict[str, Templates] = field(default_factory=dict)  # by language
    encoder: EncoderSettings = EncoderSettings()
    models: ModelSettings = ModelSettings()
    ranker: RankerSettings = RankerSettings()
    server: ServerSettings = ServerSettings()
    upkeep: UpkeepSettings = UpkeepSettings()
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    recent_megabytes: Annotated[int, Meta(ge=4, le=1 << 16)] = 128  # for each worker

    def __post_init__(self) -> None:
        self.actions = ACTION_WEIGHTS | {name.lower(): w for name, w in self.actions.items()}
        self.value_scales = {"watch": 30.0} | {n.lower(): s for n, s in self.value_scales.items()}
        built_in = {name: FeedSettings(**own) for name, own in _BUILT_IN_FEEDS.items()}
        self.feeds = built_in | self.feeds
        for name in self.value_scales.keys() - self.actions.keys():
            raise ValueError(f"value_scales.{name} is no action; add it to [actions]")
        if self.actions[IMPRESSION]:
            raise ValueError("actions.impression must be 0, as it only says that an item was shown")
        for name, weight in self.actions.items():
            if not isfinite(weight) or abs(weight) > 1000:
                raise ValueError(f"actions.{name} must be between -1000 and 1000")


def load_settings(data: Path) -> Settings:
    path = data / SETTINGS_FILE
    return parse_settings(path.read_bytes(), path) if path.exists() else Settings()


def cluster_of(data: Path) -> ClusterSettings:
    if pinned := os.environ.get(PINNED_CLUSTER):
        return msgspec.json.decode(pinned, type=ClusterSettings).expanded()
    try:
        return load_settings(data).cluster.expanded()
    except InputError:
        if (data / STORE_FILE).exists():  # a typo must not keep anyone from an embedded store
            return ClusterSettings()
        raise


def parse_settings(content: bytes, path: Path) -> Settings:
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
        _refuse_unknown_keys(document, inspect.type_info(Settings), "")
        feeds = document.get("feeds")
        for name, own in _BUILT_IN_FEEDS.items():
            if isinstance(feeds, dict) and isinstance(feeds.get(name), dict):
                feeds[name] = own | feeds[name]
        return msgspec.convert(document, Settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None


def nearest(name: str, known: Iterable[str]) -> str:
    return get_close_matches(name, list(known), n=1, cutoff=0)[0]


def _refuse_unknown_keys(value: object, kind: inspect.Type, prefix: str) -> None:
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, list):
        for inner in value:
            _refuse_unknown_keys(inner, kind.item_type, prefix)
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for key, inner in value.items():
            _refuse_unknown_keys(inner, kind.value_type, f"{prefix}{key}.")
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        kinds = {entry.name: entry.type for entry in kind.fields}
        for key, inner in value.items():
            if key not in kinds:
                hint = nearest(key, kinds)
                raise ValueError(f"unknown key {prefix}{key}; did you mean {prefix}{hint}?")
            _refuse_unknown_keys(inner, kinds[key], f"{prefix}{key}.")
