from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("bundle", "items", "log_position", "applied_position", "settled", "worker_pid", "feeds", "taste_misses", "neighbour_lookups", "neighbour_misses", "settings_error", "bursting", "experiments")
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
    def __init__(self, bundle: _Optional[str] = ..., items: _Optional[int] = ..., log_position: _Optional[int] = ..., applied_position: _Optional[int] = ..., settled: bool = ..., worker_pid: _Optional[int] = ..., feeds: _Optional[int] = ..., taste_misses: _Optional[int] = ..., neighbour_lookups: _Optional[int] = ..., neighbour_misses: _Optional[int] = ..., settings_error: _Optional[str] = ..., bursting: bool = ..., experiments: _Optional[_Iterable[str]] = ...) -> None: ...
