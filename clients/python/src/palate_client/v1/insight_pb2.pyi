from google.protobuf import timestamp_pb2 as _timestamp_pb2
from palate_client.v1 import feed_pb2 as _feed_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExperimentOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EXPERIMENT_OUTCOME_UNSPECIFIED: _ClassVar[ExperimentOutcome]
    EXPERIMENT_OUTCOME_BAD_SPLIT: _ClassVar[ExperimentOutcome]
    EXPERIMENT_OUTCOME_TOO_EARLY: _ClassVar[ExperimentOutcome]
    EXPERIMENT_OUTCOME_UNDECIDED: _ClassVar[ExperimentOutcome]
    EXPERIMENT_OUTCOME_TRADE_OFF: _ClassVar[ExperimentOutcome]
    EXPERIMENT_OUTCOME_WINNER: _ClassVar[ExperimentOutcome]
EXPERIMENT_OUTCOME_UNSPECIFIED: ExperimentOutcome
EXPERIMENT_OUTCOME_BAD_SPLIT: ExperimentOutcome
EXPERIMENT_OUTCOME_TOO_EARLY: ExperimentOutcome
EXPERIMENT_OUTCOME_UNDECIDED: ExperimentOutcome
EXPERIMENT_OUTCOME_TRADE_OFF: ExperimentOutcome
EXPERIMENT_OUTCOME_WINNER: ExperimentOutcome

class ItemSummary(_message.Message):
    __slots__ = ("item_id", "title", "categories", "unavailable")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    title: str
    categories: _containers.RepeatedScalarFieldContainer[str]
    unavailable: bool
    def __init__(self, item_id: _Optional[str] = ..., title: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., unavailable: bool = ...) -> None: ...

class Preview(_message.Message):
    __slots__ = ("user_id", "feed", "page_size", "events", "language")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    feed: str
    page_size: int
    events: _containers.RepeatedCompositeFieldContainer[PretendedEvent]
    language: str
    def __init__(self, user_id: _Optional[str] = ..., feed: _Optional[str] = ..., page_size: _Optional[int] = ..., events: _Optional[_Iterable[_Union[PretendedEvent, _Mapping]]] = ..., language: _Optional[str] = ...) -> None: ...

class PretendedEvent(_message.Message):
    __slots__ = ("item_id", "action")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    action: str
    def __init__(self, item_id: _Optional[str] = ..., action: _Optional[str] = ...) -> None: ...

class PreviewFeedRequest(_message.Message):
    __slots__ = ("preview",)
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    preview: Preview
    def __init__(self, preview: _Optional[_Union[Preview, _Mapping]] = ...) -> None: ...

class PreviewFeedResponse(_message.Message):
    __slots__ = ("items", "history", "history_length", "short_term_tastes", "long_term_tastes", "feeds", "experiment", "arm")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    HISTORY_LENGTH_FIELD_NUMBER: _ClassVar[int]
    SHORT_TERM_TASTES_FIELD_NUMBER: _ClassVar[int]
    LONG_TERM_TASTES_FIELD_NUMBER: _ClassVar[int]
    FEEDS_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[PreviewedItem]
    history: _containers.RepeatedCompositeFieldContainer[HistoryEntry]
    history_length: int
    short_term_tastes: _containers.RepeatedCompositeFieldContainer[ItemSummary]
    long_term_tastes: _containers.RepeatedCompositeFieldContainer[ItemSummary]
    feeds: _containers.RepeatedScalarFieldContainer[str]
    experiment: str
    arm: str
    def __init__(self, items: _Optional[_Iterable[_Union[PreviewedItem, _Mapping]]] = ..., history: _Optional[_Iterable[_Union[HistoryEntry, _Mapping]]] = ..., history_length: _Optional[int] = ..., short_term_tastes: _Optional[_Iterable[_Union[ItemSummary, _Mapping]]] = ..., long_term_tastes: _Optional[_Iterable[_Union[ItemSummary, _Mapping]]] = ..., feeds: _Optional[_Iterable[str]] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ...) -> None: ...

class PreviewedItem(_message.Message):
    __slots__ = ("item", "score", "source", "reason")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    item: ItemSummary
    score: float
    source: str
    reason: _feed_pb2.Reason
    def __init__(self, item: _Optional[_Union[ItemSummary, _Mapping]] = ..., score: _Optional[float] = ..., source: _Optional[str] = ..., reason: _Optional[_Union[_feed_pb2.Reason, _Mapping]] = ...) -> None: ...

class HistoryEntry(_message.Message):
    __slots__ = ("item", "action", "time", "pretended")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    PRETENDED_FIELD_NUMBER: _ClassVar[int]
    item: ItemSummary
    action: str
    time: _timestamp_pb2.Timestamp
    pretended: bool
    def __init__(self, item: _Optional[_Union[ItemSummary, _Mapping]] = ..., action: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., pretended: bool = ...) -> None: ...

class ExplainPreviewRequest(_message.Message):
    __slots__ = ("preview", "item_id")
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    preview: Preview
    item_id: str
    def __init__(self, preview: _Optional[_Union[Preview, _Mapping]] = ..., item_id: _Optional[str] = ...) -> None: ...

class ExplainPreviewResponse(_message.Message):
    __slots__ = ("explanation",)
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    explanation: _feed_pb2.ExplainItemResponse
    def __init__(self, explanation: _Optional[_Union[_feed_pb2.ExplainItemResponse, _Mapping]] = ...) -> None: ...

class ListActiveUsersRequest(_message.Message):
    __slots__ = ("query",)
    QUERY_FIELD_NUMBER: _ClassVar[int]
    query: str
    def __init__(self, query: _Optional[str] = ...) -> None: ...

class ListActiveUsersResponse(_message.Message):
    __slots__ = ("users",)
    USERS_FIELD_NUMBER: _ClassVar[int]
    users: _containers.RepeatedCompositeFieldContainer[ActiveUser]
    def __init__(self, users: _Optional[_Iterable[_Union[ActiveUser, _Mapping]]] = ...) -> None: ...

class ActiveUser(_message.Message):
    __slots__ = ("user_id", "history_length", "last_event_time")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    HISTORY_LENGTH_FIELD_NUMBER: _ClassVar[int]
    LAST_EVENT_TIME_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    history_length: int
    last_event_time: _timestamp_pb2.Timestamp
    def __init__(self, user_id: _Optional[str] = ..., history_length: _Optional[int] = ..., last_event_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class SearchItemsRequest(_message.Message):
    __slots__ = ("query",)
    QUERY_FIELD_NUMBER: _ClassVar[int]
    query: str
    def __init__(self, query: _Optional[str] = ...) -> None: ...

class SearchItemsResponse(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ItemSummary]
    def __init__(self, items: _Optional[_Iterable[_Union[ItemSummary, _Mapping]]] = ...) -> None: ...

class GetThumbnailsRequest(_message.Message):
    __slots__ = ("item_ids",)
    ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    item_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, item_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class GetThumbnailsResponse(_message.Message):
    __slots__ = ("thumbnails",)
    THUMBNAILS_FIELD_NUMBER: _ClassVar[int]
    thumbnails: _containers.RepeatedCompositeFieldContainer[Thumbnail]
    def __init__(self, thumbnails: _Optional[_Iterable[_Union[Thumbnail, _Mapping]]] = ...) -> None: ...

class Thumbnail(_message.Message):
    __slots__ = ("item_id", "jpeg")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    JPEG_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    jpeg: bytes
    def __init__(self, item_id: _Optional[str] = ..., jpeg: _Optional[bytes] = ...) -> None: ...

class GetFiguresRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetFiguresResponse(_message.Message):
    __slots__ = ("time", "start_time", "workers", "restarts", "bound_seconds", "calls", "stages", "shed_calls", "degraded_feeds", "store_up", "waiting_records", "ingest_lag_seconds", "topics")
    TIME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    BOUND_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    SHED_CALLS_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FEEDS_FIELD_NUMBER: _ClassVar[int]
    STORE_UP_FIELD_NUMBER: _ClassVar[int]
    WAITING_RECORDS_FIELD_NUMBER: _ClassVar[int]
    INGEST_LAG_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    start_time: _timestamp_pb2.Timestamp
    workers: int
    restarts: int
    bound_seconds: _containers.RepeatedScalarFieldContainer[float]
    calls: _containers.RepeatedCompositeFieldContainer[CallCount]
    stages: _containers.RepeatedCompositeFieldContainer[StageLatency]
    shed_calls: int
    degraded_feeds: int
    store_up: bool
    waiting_records: int
    ingest_lag_seconds: float
    topics: TopicLag
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., workers: _Optional[int] = ..., restarts: _Optional[int] = ..., bound_seconds: _Optional[_Iterable[float]] = ..., calls: _Optional[_Iterable[_Union[CallCount, _Mapping]]] = ..., stages: _Optional[_Iterable[_Union[StageLatency, _Mapping]]] = ..., shed_calls: _Optional[int] = ..., degraded_feeds: _Optional[int] = ..., store_up: bool = ..., waiting_records: _Optional[int] = ..., ingest_lag_seconds: _Optional[float] = ..., topics: _Optional[_Union[TopicLag, _Mapping]] = ...) -> None: ...

class Latency(_message.Message):
    __slots__ = ("counts", "total_seconds")
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedScalarFieldContainer[int]
    total_seconds: float
    def __init__(self, counts: _Optional[_Iterable[int]] = ..., total_seconds: _Optional[float] = ...) -> None: ...

class CallCount(_message.Message):
    __slots__ = ("method", "code", "writes", "latency")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    LATENCY_FIELD_NUMBER: _ClassVar[int]
    method: str
    code: str
    writes: bool
    latency: Latency
    def __init__(self, method: _Optional[str] = ..., code: _Optional[str] = ..., writes: bool = ..., latency: _Optional[_Union[Latency, _Mapping]] = ...) -> None: ...

class StageLatency(_message.Message):
    __slots__ = ("stage", "latency")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    LATENCY_FIELD_NUMBER: _ClassVar[int]
    stage: str
    latency: Latency
    def __init__(self, stage: _Optional[str] = ..., latency: _Optional[_Union[Latency, _Mapping]] = ...) -> None: ...

class TopicLag(_message.Message):
    __slots__ = ("records", "seconds", "dead_letters")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    records: int
    seconds: float
    dead_letters: int
    def __init__(self, records: _Optional[int] = ..., seconds: _Optional[float] = ..., dead_letters: _Optional[int] = ...) -> None: ...

class Freshness(_message.Message):
    __slots__ = ("compute_time", "computing", "problem")
    COMPUTE_TIME_FIELD_NUMBER: _ClassVar[int]
    COMPUTING_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    compute_time: _timestamp_pb2.Timestamp
    computing: bool
    problem: str
    def __init__(self, compute_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., computing: bool = ..., problem: _Optional[str] = ...) -> None: ...

class GetExposureRequest(_message.Message):
    __slots__ = ("hours",)
    HOURS_FIELD_NUMBER: _ClassVar[int]
    hours: int
    def __init__(self, hours: _Optional[int] = ...) -> None: ...

class GetExposureResponse(_message.Message):
    __slots__ = ("freshness", "pages", "truncated", "catalogue_items", "served_items", "gini", "exposure_curve", "engagement_curve", "most_served", "sources", "positions", "has_impressions")
    FRESHNESS_FIELD_NUMBER: _ClassVar[int]
    PAGES_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    SERVED_ITEMS_FIELD_NUMBER: _ClassVar[int]
    GINI_FIELD_NUMBER: _ClassVar[int]
    EXPOSURE_CURVE_FIELD_NUMBER: _ClassVar[int]
    ENGAGEMENT_CURVE_FIELD_NUMBER: _ClassVar[int]
    MOST_SERVED_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    HAS_IMPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    freshness: Freshness
    pages: int
    truncated: bool
    catalogue_items: int
    served_items: int
    gini: float
    exposure_curve: _containers.RepeatedScalarFieldContainer[float]
    engagement_curve: _containers.RepeatedScalarFieldContainer[float]
    most_served: _containers.RepeatedCompositeFieldContainer[ServedItem]
    sources: _containers.RepeatedCompositeFieldContainer[SlotCount]
    positions: _containers.RepeatedCompositeFieldContainer[SlotCount]
    has_impressions: bool
    def __init__(self, freshness: _Optional[_Union[Freshness, _Mapping]] = ..., pages: _Optional[int] = ..., truncated: bool = ..., catalogue_items: _Optional[int] = ..., served_items: _Optional[int] = ..., gini: _Optional[float] = ..., exposure_curve: _Optional[_Iterable[float]] = ..., engagement_curve: _Optional[_Iterable[float]] = ..., most_served: _Optional[_Iterable[_Union[ServedItem, _Mapping]]] = ..., sources: _Optional[_Iterable[_Union[SlotCount, _Mapping]]] = ..., positions: _Optional[_Iterable[_Union[SlotCount, _Mapping]]] = ..., has_impressions: bool = ...) -> None: ...

class ServedItem(_message.Message):
    __slots__ = ("item", "slots")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    item: ItemSummary
    slots: int
    def __init__(self, item: _Optional[_Union[ItemSummary, _Mapping]] = ..., slots: _Optional[int] = ...) -> None: ...

class SlotCount(_message.Message):
    __slots__ = ("name", "served", "shown", "clicked")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SERVED_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    CLICKED_FIELD_NUMBER: _ClassVar[int]
    name: str
    served: int
    shown: int
    clicked: int
    def __init__(self, name: _Optional[str] = ..., served: _Optional[int] = ..., shown: _Optional[int] = ..., clicked: _Optional[int] = ...) -> None: ...

class GetBanditHistoryRequest(_message.Message):
    __slots__ = ("hours",)
    HOURS_FIELD_NUMBER: _ClassVar[int]
    hours: int
    def __init__(self, hours: _Optional[int] = ...) -> None: ...

class GetBanditHistoryResponse(_message.Message):
    __slots__ = ("step_seconds", "traffic", "trending", "discovery")
    STEP_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    TRENDING_FIELD_NUMBER: _ClassVar[int]
    DISCOVERY_FIELD_NUMBER: _ClassVar[int]
    step_seconds: int
    traffic: _containers.RepeatedCompositeFieldContainer[TrafficSample]
    trending: _containers.RepeatedCompositeFieldContainer[ArmHistory]
    discovery: _containers.RepeatedCompositeFieldContainer[ArmHistory]
    def __init__(self, step_seconds: _Optional[int] = ..., traffic: _Optional[_Iterable[_Union[TrafficSample, _Mapping]]] = ..., trending: _Optional[_Iterable[_Union[ArmHistory, _Mapping]]] = ..., discovery: _Optional[_Iterable[_Union[ArmHistory, _Mapping]]] = ...) -> None: ...

class TrafficSample(_message.Message):
    __slots__ = ("time", "visits_per_second", "calm_per_second", "bursting")
    TIME_FIELD_NUMBER: _ClassVar[int]
    VISITS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    CALM_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    BURSTING_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    visits_per_second: float
    calm_per_second: float
    bursting: bool
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., visits_per_second: _Optional[float] = ..., calm_per_second: _Optional[float] = ..., bursting: bool = ...) -> None: ...

class ArmHistory(_message.Message):
    __slots__ = ("item", "posteriors")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    POSTERIORS_FIELD_NUMBER: _ClassVar[int]
    item: ItemSummary
    posteriors: _containers.RepeatedCompositeFieldContainer[Posterior]
    def __init__(self, item: _Optional[_Union[ItemSummary, _Mapping]] = ..., posteriors: _Optional[_Iterable[_Union[Posterior, _Mapping]]] = ...) -> None: ...

class Posterior(_message.Message):
    __slots__ = ("time", "alpha", "beta")
    TIME_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    alpha: float
    beta: float
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ...) -> None: ...

class ListExperimentsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListExperimentsResponse(_message.Message):
    __slots__ = ("experiments",)
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    experiments: _containers.RepeatedCompositeFieldContainer[Experiment]
    def __init__(self, experiments: _Optional[_Iterable[_Union[Experiment, _Mapping]]] = ...) -> None: ...

class Experiment(_message.Message):
    __slots__ = ("name", "feed", "arms", "start_time", "stop_time", "promoted")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FEED_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    STOP_TIME_FIELD_NUMBER: _ClassVar[int]
    PROMOTED_FIELD_NUMBER: _ClassVar[int]
    name: str
    feed: str
    arms: _containers.RepeatedCompositeFieldContainer[ExperimentArm]
    start_time: _timestamp_pb2.Timestamp
    stop_time: _timestamp_pb2.Timestamp
    promoted: str
    def __init__(self, name: _Optional[str] = ..., feed: _Optional[str] = ..., arms: _Optional[_Iterable[_Union[ExperimentArm, _Mapping]]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., stop_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., promoted: _Optional[str] = ...) -> None: ...

class ExperimentArm(_message.Message):
    __slots__ = ("name", "share")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    name: str
    share: float
    def __init__(self, name: _Optional[str] = ..., share: _Optional[float] = ...) -> None: ...

class GetExperimentReportRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetExperimentReportResponse(_message.Message):
    __slots__ = ("freshness", "outcome", "verdict", "notes", "users", "metrics")
    FRESHNESS_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    freshness: Freshness
    outcome: ExperimentOutcome
    verdict: str
    notes: _containers.RepeatedScalarFieldContainer[str]
    users: _containers.RepeatedScalarFieldContainer[int]
    metrics: _containers.RepeatedCompositeFieldContainer[MetricReport]
    def __init__(self, freshness: _Optional[_Union[Freshness, _Mapping]] = ..., outcome: _Optional[_Union[ExperimentOutcome, str]] = ..., verdict: _Optional[str] = ..., notes: _Optional[_Iterable[str]] = ..., users: _Optional[_Iterable[int]] = ..., metrics: _Optional[_Iterable[_Union[MetricReport, _Mapping]]] = ...) -> None: ...

class MetricReport(_message.Message):
    __slots__ = ("label", "is_share", "arms")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    IS_SHARE_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    label: str
    is_share: bool
    arms: _containers.RepeatedCompositeFieldContainer[ArmReport]
    def __init__(self, label: _Optional[str] = ..., is_share: bool = ..., arms: _Optional[_Iterable[_Union[ArmReport, _Mapping]]] = ...) -> None: ...

class ArmReport(_message.Message):
    __slots__ = ("value", "differences")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    value: float
    differences: _containers.RepeatedCompositeFieldContainer[Interval]
    def __init__(self, value: _Optional[float] = ..., differences: _Optional[_Iterable[_Union[Interval, _Mapping]]] = ...) -> None: ...

class Interval(_message.Message):
    __slots__ = ("time", "estimate", "low", "high")
    TIME_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    estimate: float
    low: float
    high: float
    def __init__(self, time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., estimate: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...
