"""A request's filter, from protobuf."""

from functools import lru_cache

from msgspec import Struct

from palate.errors import InputError
from palate.filtering import MAX_NODES, MAX_VALUES, Condition, Filter
from palate.v1 import feed_pb2

_CACHED_BYTES = 4096


class _Size(Struct):
    nodes: int = 0
    values: int = 0


def filter_of(
    request: feed_pb2.GetFeedRequest | feed_pb2.GetRowsRequest | feed_pb2.ExplainItemRequest,
) -> Filter | None:
    if not request.HasField("filter") or not (packed := request.filter.SerializeToString()):
        return None
    return _parsed(packed) if len(packed) < _CACHED_BYTES else _parsed.__wrapped__(packed)


@lru_cache(maxsize=1024)
def _parsed(packed: bytes) -> Filter:
    try:
        return _translated(feed_pb2.Filter.FromString(packed), _Size())
    except ValueError as error:
        raise InputError(f"filter: {error}") from None


def _translated(node: feed_pb2.Filter, size: _Size) -> Filter:
    if (kind := node.WhichOneof("kind")) is None:
        return Filter()
    part = getattr(node, kind)
    size.nodes += 1
    size.values += len(part.one_of) if isinstance(part, feed_pb2.Condition) else 0
    if size.nodes > MAX_NODES or size.values > MAX_VALUES:
        raise ValueError(f"it may have at most {MAX_NODES} nodes and {MAX_VALUES:,} values")
    if isinstance(part, feed_pb2.Filters):
        part = tuple(_translated(child, size) for child in part.filters)
    else:
        given = {field.name: value for field, value in part.ListFields()}
        given["one_of"] = tuple(part.one_of)
        part = Condition(**given)
    return Filter(**{kind: part})
