"""The filter tree, as requests and the settings both give it."""

from collections.abc import Iterator
from math import inf, isnan

from msgspec import Struct

MAX_NODES = 100
MAX_VALUES = 10_000


class Condition(Struct, frozen=True, cache_hash=True):
    name: str = ""
    equals: str | None = None
    one_of: tuple[str, ...] = ()
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if (self.equals is not None) + bool(self.one_of) + self.is_range != 1:
            raise ValueError("a condition needs one of equals, one_of, or min and max")
        if isnan(sum(map(abs, self.bounds))):
            raise ValueError("min and max must be numbers")

    @property
    def is_range(self) -> bool:
        return self.min is not None or self.max is not None

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max

    @property
    def texts(self) -> tuple[str, ...]:
        return self.one_of if self.equals is None else (self.equals,)


class Filter(Struct, frozen=True, cache_hash=True):
    all_of: tuple["Filter", ...] = ()
    any_of: tuple["Filter", ...] = ()
    none_of: tuple["Filter", ...] = ()
    category: Condition | None = None
    author: Condition | None = None
    age_hours: Condition | None = None
    attribute: Condition | None = None

    def __post_init__(self) -> None:
        kinds = self.__struct_fields__
        if sum(bool(getattr(self, kind)) for kind in kinds) != 1:
            raise ValueError(f"a filter needs exactly one of {', '.join(kinds)}, and no empty list")
        if (label := self.category or self.author) and label.is_range:
            raise ValueError("a category or an author is matched by equals or one_of")
        if self.age_hours and not self.age_hours.is_range:
            raise ValueError("age_hours is matched by min and max")
        if self.condition and bool(self.condition.name) != bool(self.attribute):
            raise ValueError("an attribute's condition needs a name, and no other has one")

    @property
    def condition(self) -> Condition | None:
        return self.category or self.author or self.age_hours or self.attribute

    @property
    def children(self) -> tuple["Filter", ...]:
        return self.all_of or self.any_of or self.none_of

    def nodes(self) -> Iterator["Filter"]:
        yield self
        for child in self.children:
            yield from child.nodes()


def both(first: Filter | None, second: Filter | None) -> Filter | None:
    return Filter(all_of=(first, second)) if first and second else first or second
