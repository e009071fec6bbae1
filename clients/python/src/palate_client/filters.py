"""Filters that combine with &, | and ~."""

from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from palate_client.v1 import feed_pb2
from palate_client.values import Scalar, text_of


@dataclass(frozen=True)
class Filter:
    message: feed_pb2.Filter

    def __and__(self, other: "Filter") -> "Filter":
        return self._joined("all_of", other)

    def __or__(self, other: "Filter") -> "Filter":
        return self._joined("any_of", other)

    def __invert__(self) -> "Filter":
        return Filter(feed_pb2.Filter(none_of={"filters": self._parts("any_of")}))

    def __bool__(self) -> NoReturn:
        # `a and b` would silently drop one side.
        raise TypeError("combine filters with &, | and ~, not with and, or and not")

    def _joined(self, kind: Literal["all_of", "any_of"], other: "Filter") -> "Filter":
        if not isinstance(other, Filter):
            raise TypeError(f"a filter combines only with another filter, not with {other!r}")
        fields: dict[str, Any] = {kind: {"filters": self._parts(kind) + other._parts(kind)}}
        return Filter(feed_pb2.Filter(**fields))

    def _parts(self, kind: str) -> list[feed_pb2.Filter]:
        """A chain of one operator stays flat, because the server limits a filter's nodes."""
        if self.message.WhichOneof("kind") == kind:
            return list(getattr(self.message, kind).filters)
        return [self.message]


def category(*names: str) -> Filter:
    """Items in any of these categories."""
    return Filter(feed_pb2.Filter(category=feed_pb2.Condition(one_of=names)))


def author(*author_ids: str) -> Filter:
    """Items by any of these authors."""
    return Filter(feed_pb2.Filter(author=feed_pb2.Condition(one_of=author_ids)))


def age_hours(*, min: float | None = None, max: float | None = None) -> Filter:
    """Items created this many hours ago, both ends included."""
    return Filter(feed_pb2.Filter(age_hours=feed_pb2.Condition(min=min, max=max)))


def attribute(
    name: str, *values: Scalar, min: float | None = None, max: float | None = None
) -> Filter:
    """Items whose attribute has one of the values, or lies in the range, both ends included."""
    if not all(isinstance(value, Scalar) for value in values):
        raise TypeError(f"give text, numbers or booleans one by one: attribute({name!r}, *values)")
    condition = feed_pb2.Condition(name=name, one_of=map(text_of, values), min=min, max=max)
    return Filter(feed_pb2.Filter(attribute=condition))
