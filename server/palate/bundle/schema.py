"""Which attributes the ranker reads, and how an item or a user becomes numbers."""

import re
from bisect import bisect_right
from functools import lru_cache
from math import nan

from msgspec import Struct

from palate._ext.tables import NUMBERS, TAGS
from palate.records import Item, User, code_of

AGE_BANDS = (18, 25, 35, 45, 55)
_GENDERS = {"f": (1, 1.0), "m": (2, -1.0)}
GROUPS = 3 * (len(AGE_BANDS) + 2)
NO_GROUP = 0
_DECIMAL_COMMA = re.compile(r"-?[0-9]{1,18},([0-9]{1,2}|[0-9]{4,})")  # 1,250 could be either


def number_in(text: str | None) -> float:
    """The value of an attribute as a number, or NaN."""
    try:
        number = float(text) if text else nan
    except ValueError:
        return float(text.replace(",", ".")) if text and _DECIMAL_COMMA.fullmatch(text) else nan
    return number if abs(number) < 1e30 else nan


@lru_cache(maxsize=1 << 16)
def _tag(text: str) -> int:
    return code_of(text) | 1 << 31 if text else 0


def category_bits(item: Item) -> int:
    bits = 0
    for category in item.categories:
        bits |= 1 << _tag(category) % 64
    return bits


def group_of(user: User) -> int:
    """The user's age and gender group. NO_GROUP when neither is known."""
    band = bisect_right(AGE_BANDS, user.age) + 1 if user.age else 0
    return 3 * band + _GENDERS.get(user.gender, (0, nan))[0]


class Schema(Struct, frozen=True):
    item_tags: tuple[str, ...] = ()
    item_numbers: tuple[str, ...] = ()
    # For each user attribute: a number for each common value, or nothing if its values are numbers.
    user_traits: dict[str, dict[str, int]] = {}

    def tags(self, item: Item) -> list[int]:
        tags = [_tag(item.attributes.get(name, "")) for name in self.item_tags]
        return [_tag(item.author_id), *tags] + [0] * (TAGS - 1 - len(tags))

    def numbers(self, item: Item) -> list[float]:
        numbers = [number_in(item.attributes.get(name)) for name in self.item_numbers]
        return numbers + [nan] * (NUMBERS - len(numbers))

    def traits(self, user: User) -> list[float]:
        traits = [user.age or nan, _GENDERS.get(user.gender, (0, nan))[1]]
        for name, codes in self.user_traits.items():
            value = user.attributes.get(name, "")
            traits.append(codes.get(value, nan) if codes else number_in(value))
        return traits
