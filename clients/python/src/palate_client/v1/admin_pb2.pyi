from google.protobuf import timestamp_pb2 as _timestamp_pb2
from palate_client.v1 import data_pb2 as _data_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BundleRole(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BUNDLE_ROLE_UNSPECIFIED: _ClassVar[BundleRole]
    BUNDLE_ROLE_CURRENT: _ClassVar[BundleRole]
    BUNDLE_ROLE_PREVIOUS: _ClassVar[BundleRole]
    BUNDLE_ROLE_HELD: _ClassVar[BundleRole]

class TraitOrigin(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRAIT_ORIGIN_UNSPECIFIED: _ClassVar[TraitOrigin]
    TRAIT_ORIGIN_DECLARED: _ClassVar[TraitOrigin]
    TRAIT_ORIGIN_INFERRED: _ClassVar[TraitOrigin]
BUNDLE_ROLE_UNSPECIFIED: BundleRole
BUNDLE_ROLE_CURRENT: BundleRole
BUNDLE_ROLE_PREVIOUS: BundleRole
BUNDLE_ROLE_HELD: BundleRole
TRAIT_ORIGIN_UNSPECIFIED: TraitOrigin
TRAIT_ORIGIN_DECLARED: TraitOrigin
TRAIT_ORIGIN_INFERRED: TraitOrigin

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("bundle", "items", "log_position", "applied_position", "settled", "worker_pid", "feeds", "taste_misses", "neighbour_lookups", "neighbour_misses", "settings_error", "bursting", "experiments", "marked_items")
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    LOG_POSITION_FIELD_NUMBER: _ClassVar[int]
    APPLIED_POSITION_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    WORKER_PID_FIELD_NUMBER: _ClassVar[int]
    FEEDS_FIELD_NUMBER: _ClassVar[int]
    TASTE_MISSES_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOUR_LOOKUPS_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOUR_MISSES_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_ERROR_FIELD_NUMBER: _ClassVar[int]
    BURSTING_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    MARKED_ITEMS_FIELD_NUMBER: _ClassVar[int]
    bundle: str
    items: int
    log_position: int
    applied_position: int
    settled: bool
    worker_pid: int
    feeds: int
    taste_misses: int
    neighbour_lookups: int
    neighbour_misses: int
    settings_error: str
    bursting: bool
    experiments: _containers.RepeatedScalarFieldContainer[str]
    marked_items: int
    def __init__(self, bundle: _Optional[str] = ..., items: _Optional[int] = ..., log_position: _Optional[int] = ..., applied_position: _Optional[int] = ..., settled: bool = ..., worker_pid: _Optional[int] = ..., feeds: _Optional[int] = ..., taste_misses: _Optional[int] = ..., neighbour_lookups: _Optional[int] = ..., neighbour_misses: _Optional[int] = ..., settings_error: _Optional[str] = ..., bursting: bool = ..., experiments: _Optional[_Iterable[str]] = ..., marked_items: _Optional[int] = ...) -> None: ...

class ListBundlesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListBundlesResponse(_message.Message):
    __slots__ = ("bundles", "rolled_back")
    BUNDLES_FIELD_NUMBER: _ClassVar[int]
    ROLLED_BACK_FIELD_NUMBER: _ClassVar[int]
    bundles: _containers.RepeatedCompositeFieldContainer[Bundle]
    rolled_back: bool
    def __init__(self, bundles: _Optional[_Iterable[_Union[Bundle, _Mapping]]] = ..., rolled_back: bool = ...) -> None: ...

class Bundle(_message.Message):
    __slots__ = ("name", "role", "served", "create_time", "age_seconds", "log_position", "quality", "problem")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    SERVED_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LOG_POSITION_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    name: str
    role: BundleRole
    served: bool
    create_time: _timestamp_pb2.Timestamp
    age_seconds: int
    log_position: int
    quality: _containers.RepeatedCompositeFieldContainer[QualityScore]
    problem: str
    def __init__(self, name: _Optional[str] = ..., role: _Optional[_Union[BundleRole, str]] = ..., served: bool = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., age_seconds: _Optional[int] = ..., log_position: _Optional[int] = ..., quality: _Optional[_Iterable[_Union[QualityScore, _Mapping]]] = ..., problem: _Optional[str] = ...) -> None: ...

class QualityScore(_message.Message):
    __slots__ = ("name", "mean", "error")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    name: str
    mean: float
    error: float
    def __init__(self, name: _Optional[str] = ..., mean: _Optional[float] = ..., error: _Optional[float] = ...) -> None: ...

class ListMarkedItemsRequest(_message.Message):
    __slots__ = ("item_ids", "page_size", "page_token")
    ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    item_ids: _containers.RepeatedScalarFieldContainer[str]
    page_size: int
    page_token: str
    def __init__(self, item_ids: _Optional[_Iterable[str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListMarkedItemsResponse(_message.Message):
    __slots__ = ("marked_items", "next_page_token")
    MARKED_ITEMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    marked_items: _containers.RepeatedCompositeFieldContainer[_data_pb2.MarkedItem]
    next_page_token: str
    def __init__(self, marked_items: _Optional[_Iterable[_Union[_data_pb2.MarkedItem, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetUserRequest(_message.Message):
    __slots__ = ("user_id",)
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    def __init__(self, user_id: _Optional[str] = ...) -> None: ...

class GetUserResponse(_message.Message):
    __slots__ = ("traits", "vector", "bundle")
    TRAITS_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    traits: _containers.RepeatedCompositeFieldContainer[Trait]
    vector: _containers.RepeatedScalarFieldContainer[float]
    bundle: str
    def __init__(self, traits: _Optional[_Iterable[_Union[Trait, _Mapping]]] = ..., vector: _Optional[_Iterable[float]] = ..., bundle: _Optional[str] = ...) -> None: ...

class Trait(_message.Message):
    __slots__ = ("name", "value", "origin", "probability")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    origin: TraitOrigin
    probability: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ..., origin: _Optional[_Union[TraitOrigin, str]] = ..., probability: _Optional[float] = ...) -> None: ...
