from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RowKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ROW_KIND_UNSPECIFIED: _ClassVar[RowKind]
    ROW_KIND_FOR_YOU: _ClassVar[RowKind]
    ROW_KIND_BECAUSE_YOU_WATCHED: _ClassVar[RowKind]
    ROW_KIND_TRENDING: _ClassVar[RowKind]
    ROW_KIND_CATEGORY: _ClassVar[RowKind]
    ROW_KIND_DIFFERENT: _ClassVar[RowKind]

class ReasonKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_KIND_UNSPECIFIED: _ClassVar[ReasonKind]
    REASON_KIND_LIKED: _ClassVar[ReasonKind]
    REASON_KIND_ALSO_LIKED: _ClassVar[ReasonKind]
    REASON_KIND_SIMILAR: _ClassVar[ReasonKind]
    REASON_KIND_LASTING: _ClassVar[ReasonKind]
    REASON_KIND_PATH: _ClassVar[ReasonKind]
    REASON_KIND_ASPECTS: _ClassVar[ReasonKind]
    REASON_KIND_TASTES: _ClassVar[ReasonKind]
    REASON_KIND_FOLLOWING: _ClassVar[ReasonKind]
    REASON_KIND_SEARCH: _ClassVar[ReasonKind]
    REASON_KIND_AGAIN: _ClassVar[ReasonKind]
    REASON_KIND_TRENDING: _ClassVar[ReasonKind]
    REASON_KIND_POPULAR: _ClassVar[ReasonKind]
    REASON_KIND_NEW: _ClassVar[ReasonKind]
    REASON_KIND_DISCOVERY: _ClassVar[ReasonKind]
    REASON_KIND_DIFFERENT: _ClassVar[ReasonKind]
    REASON_KIND_PINNED: _ClassVar[ReasonKind]
    REASON_KIND_CATALOGUE: _ClassVar[ReasonKind]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_SHOWN: _ClassVar[Verdict]
    VERDICT_OUTRANKED: _ClassVar[Verdict]
    VERDICT_DROPPED: _ClassVar[Verdict]
    VERDICT_NOT_PROPOSED: _ClassVar[Verdict]
ROW_KIND_UNSPECIFIED: RowKind
ROW_KIND_FOR_YOU: RowKind
ROW_KIND_BECAUSE_YOU_WATCHED: RowKind
ROW_KIND_TRENDING: RowKind
ROW_KIND_CATEGORY: RowKind
ROW_KIND_DIFFERENT: RowKind
REASON_KIND_UNSPECIFIED: ReasonKind
REASON_KIND_LIKED: ReasonKind
REASON_KIND_ALSO_LIKED: ReasonKind
REASON_KIND_SIMILAR: ReasonKind
REASON_KIND_LASTING: ReasonKind
REASON_KIND_PATH: ReasonKind
REASON_KIND_ASPECTS: ReasonKind
REASON_KIND_TASTES: ReasonKind
REASON_KIND_FOLLOWING: ReasonKind
REASON_KIND_SEARCH: ReasonKind
REASON_KIND_AGAIN: ReasonKind
REASON_KIND_TRENDING: ReasonKind
REASON_KIND_POPULAR: ReasonKind
REASON_KIND_NEW: ReasonKind
REASON_KIND_DISCOVERY: ReasonKind
REASON_KIND_DIFFERENT: ReasonKind
REASON_KIND_PINNED: ReasonKind
REASON_KIND_CATALOGUE: ReasonKind
VERDICT_UNSPECIFIED: Verdict
VERDICT_SHOWN: Verdict
VERDICT_OUTRANKED: Verdict
VERDICT_DROPPED: Verdict
VERDICT_NOT_PROPOSED: Verdict

class GetFeedRequest(_message.Message):
    __slots__ = ("user_id", "page_size", "page_token", "feed", "filter", "exclude_item_ids", "explain", "language")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    page_size: int
    page_token: str
    feed: str
    filter: Filter
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    explain: bool
    language: str
    def __init__(self, user_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., feed: _Optional[str] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., explain: bool = ..., language: _Optional[str] = ...) -> None: ...

class GetFeedResponse(_message.Message):
    __slots__ = ("items", "next_page_token", "feed_id", "degraded")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FEED_ID_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[FeedItem]
    next_page_token: str
    feed_id: str
    degraded: bool
    def __init__(self, items: _Optional[_Iterable[_Union[FeedItem, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., feed_id: _Optional[str] = ..., degraded: bool = ...) -> None: ...

class GetRowsRequest(_message.Message):
    __slots__ = ("user_id", "row_size", "row_count", "feed", "filter", "exclude_item_ids", "explain", "language")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    ROW_SIZE_FIELD_NUMBER: _ClassVar[int]
    ROW_COUNT_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    row_size: int
    row_count: int
    feed: str
    filter: Filter
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    explain: bool
    language: str
    def __init__(self, user_id: _Optional[str] = ..., row_size: _Optional[int] = ..., row_count: _Optional[int] = ..., feed: _Optional[str] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., explain: bool = ..., language: _Optional[str] = ...) -> None: ...

class GetRowsResponse(_message.Message):
    __slots__ = ("rows", "degraded")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[Row]
    degraded: bool
    def __init__(self, rows: _Optional[_Iterable[_Union[Row, _Mapping]]] = ..., degraded: bool = ...) -> None: ...

class Row(_message.Message):
    __slots__ = ("items", "kind", "title", "subject", "feed_id")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    FEED_ID_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[FeedItem]
    kind: RowKind
    title: str
    subject: str
    feed_id: str
    def __init__(self, items: _Optional[_Iterable[_Union[FeedItem, _Mapping]]] = ..., kind: _Optional[_Union[RowKind, str]] = ..., title: _Optional[str] = ..., subject: _Optional[str] = ..., feed_id: _Optional[str] = ...) -> None: ...

class RankItemsRequest(_message.Message):
    __slots__ = ("user_id", "item_ids", "feed")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    item_ids: _containers.RepeatedScalarFieldContainer[str]
    feed: str
    def __init__(self, user_id: _Optional[str] = ..., item_ids: _Optional[_Iterable[str]] = ..., feed: _Optional[str] = ...) -> None: ...

class RankItemsResponse(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[FeedItem]
    def __init__(self, items: _Optional[_Iterable[_Union[FeedItem, _Mapping]]] = ...) -> None: ...

class GetSimilarItemsRequest(_message.Message):
    __slots__ = ("item_id", "page_size", "explain", "language")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    page_size: int
    explain: bool
    language: str
    def __init__(self, item_id: _Optional[str] = ..., page_size: _Optional[int] = ..., explain: bool = ..., language: _Optional[str] = ...) -> None: ...

class GetSimilarItemsResponse(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[FeedItem]
    def __init__(self, items: _Optional[_Iterable[_Union[FeedItem, _Mapping]]] = ...) -> None: ...

class FeedItem(_message.Message):
    __slots__ = ("item_id", "score", "source", "propensity", "reason", "title", "teaser")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PROPENSITY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    TEASER_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    score: float
    source: str
    propensity: float
    reason: Reason
    title: str
    teaser: Teaser
    def __init__(self, item_id: _Optional[str] = ..., score: _Optional[float] = ..., source: _Optional[str] = ..., propensity: _Optional[float] = ..., reason: _Optional[_Union[Reason, _Mapping]] = ..., title: _Optional[str] = ..., teaser: _Optional[_Union[Teaser, _Mapping]] = ...) -> None: ...

class Teaser(_message.Message):
    __slots__ = ("text", "teaser_id", "generated")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TEASER_ID_FIELD_NUMBER: _ClassVar[int]
    GENERATED_FIELD_NUMBER: _ClassVar[int]
    text: str
    teaser_id: str
    generated: bool
    def __init__(self, text: _Optional[str] = ..., teaser_id: _Optional[str] = ..., generated: bool = ...) -> None: ...

class Reason(_message.Message):
    __slots__ = ("text", "kind", "item_id", "features", "path")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    text: str
    kind: ReasonKind
    item_id: str
    features: _containers.RepeatedScalarFieldContainer[str]
    path: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., kind: _Optional[_Union[ReasonKind, str]] = ..., item_id: _Optional[str] = ..., features: _Optional[_Iterable[str]] = ..., path: _Optional[_Iterable[str]] = ...) -> None: ...

class ExplainItemRequest(_message.Message):
    __slots__ = ("user_id", "item_id", "feed_id", "page_size", "page_token", "feed", "filter", "exclude_item_ids", "language")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    FEED_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    item_id: str
    feed_id: str
    page_size: int
    page_token: str
    feed: str
    filter: Filter
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    language: str
    def __init__(self, user_id: _Optional[str] = ..., item_id: _Optional[str] = ..., feed_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., feed: _Optional[str] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., language: _Optional[str] = ...) -> None: ...

class ExplainItemResponse(_message.Message):
    __slots__ = ("verdict", "rules", "sources", "slot", "rank", "candidates", "scoring", "reason", "evidence", "ripples", "bundle", "past_page")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    SCORING_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    RIPPLES_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    PAST_PAGE_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    rules: _containers.RepeatedScalarFieldContainer[str]
    sources: _containers.RepeatedScalarFieldContainer[str]
    slot: int
    rank: int
    candidates: int
    scoring: Scoring
    reason: Reason
    evidence: _containers.RepeatedCompositeFieldContainer[Evidence]
    ripples: _containers.RepeatedCompositeFieldContainer[Ripple]
    bundle: str
    past_page: PastPage
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., rules: _Optional[_Iterable[str]] = ..., sources: _Optional[_Iterable[str]] = ..., slot: _Optional[int] = ..., rank: _Optional[int] = ..., candidates: _Optional[int] = ..., scoring: _Optional[_Union[Scoring, _Mapping]] = ..., reason: _Optional[_Union[Reason, _Mapping]] = ..., evidence: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., ripples: _Optional[_Iterable[_Union[Ripple, _Mapping]]] = ..., bundle: _Optional[str] = ..., past_page: _Optional[_Union[PastPage, _Mapping]] = ...) -> None: ...

class Scoring(_message.Message):
    __slots__ = ("score", "base", "features", "second_pass", "dislike_penalty", "boosts")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    SECOND_PASS_FIELD_NUMBER: _ClassVar[int]
    DISLIKE_PENALTY_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    score: float
    base: float
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    second_pass: float
    dislike_penalty: float
    boosts: float
    def __init__(self, score: _Optional[float] = ..., base: _Optional[float] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., second_pass: _Optional[float] = ..., dislike_penalty: _Optional[float] = ..., boosts: _Optional[float] = ...) -> None: ...

class Feature(_message.Message):
    __slots__ = ("name", "value", "contribution")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    contribution: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., contribution: _Optional[float] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("text", "attribute")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    text: str
    attribute: str
    def __init__(self, text: _Optional[str] = ..., attribute: _Optional[str] = ...) -> None: ...

class Ripple(_message.Message):
    __slots__ = ("triples", "weight")
    TRIPLES_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    triples: _containers.RepeatedScalarFieldContainer[str]
    weight: float
    def __init__(self, triples: _Optional[_Iterable[str]] = ..., weight: _Optional[float] = ...) -> None: ...

class PastPage(_message.Message):
    __slots__ = ("time", "user_id", "feed", "bundle", "experiment", "items", "slot", "candidates", "rank", "scoring")
    TIME_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    SCORING_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    user_id: str
    feed: str
    bundle: str
    experiment: str
    items: _containers.RepeatedCompositeFieldContainer[FeedItem]
    slot: int
    candidates: int
    rank: int
    scoring: Scoring
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., user_id: _Optional[str] = ..., feed: _Optional[str] = ..., bundle: _Optional[str] = ..., experiment: _Optional[str] = ..., items: _Optional[_Iterable[_Union[FeedItem, _Mapping]]] = ..., slot: _Optional[int] = ..., candidates: _Optional[int] = ..., rank: _Optional[int] = ..., scoring: _Optional[_Union[Scoring, _Mapping]] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ("all_of", "any_of", "none_of", "category", "author", "age_hours", "attribute")
    ALL_OF_FIELD_NUMBER: _ClassVar[int]
    ANY_OF_FIELD_NUMBER: _ClassVar[int]
    NONE_OF_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    all_of: Filters
    any_of: Filters
    none_of: Filters
    category: Condition
    author: Condition
    age_hours: Condition
    attribute: Condition
    def __init__(self, all_of: _Optional[_Union[Filters, _Mapping]] = ..., any_of: _Optional[_Union[Filters, _Mapping]] = ..., none_of: _Optional[_Union[Filters, _Mapping]] = ..., category: _Optional[_Union[Condition, _Mapping]] = ..., author: _Optional[_Union[Condition, _Mapping]] = ..., age_hours: _Optional[_Union[Condition, _Mapping]] = ..., attribute: _Optional[_Union[Condition, _Mapping]] = ...) -> None: ...

class Filters(_message.Message):
    __slots__ = ("filters",)
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    def __init__(self, filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ...) -> None: ...

class Condition(_message.Message):
    __slots__ = ("name", "equals", "one_of", "min", "max")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EQUALS_FIELD_NUMBER: _ClassVar[int]
    ONE_OF_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    name: str
    equals: str
    one_of: _containers.RepeatedScalarFieldContainer[str]
    min: float
    max: float
    def __init__(self, name: _Optional[str] = ..., equals: _Optional[str] = ..., one_of: _Optional[_Iterable[str]] = ..., min: _Optional[float] = ..., max: _Optional[float] = ...) -> None: ...
