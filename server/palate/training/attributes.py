"""Decides which attributes are numbers, and which are worth the ranker's few slots."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from palate._ext.tables import NUMBERS, TAGS, TRAITS
from palate.bundle.schema import Schema, number_in
from palate.ingest.spellings import is_absent
from palate.records import Item, User

_ID = re.compile(r"(?i:(^|[^a-z])id$)|[a-z](Id|ID)$")
_SAMPLE = 50_000
_COMMON_VALUES = 200


class Survey:
    """The attributes of some items or users, the most often present first."""

    def __init__(self, owners: Collection[Item | User]) -> None:
        values: dict[str, list[str]] = defaultdict(list)
        for owner in list(owners)[:: len(owners) // _SAMPLE + 1]:
            for name, value in owner.attributes.items():
                if not is_absent(value):
                    values[name].append(value)
        self.names: list[str] = []
        self.numbers: dict[str, list[float]] = {}
        self.labels: dict[str, Counter[str]] = {}
        for name in sorted(values, key=lambda name: (-len(values[name]), name)):
            counts = Counter(values[name])
            numbers = np.array([number_in(value) for value in values[name]])
            if len(counts) == 1 and len(values[name]) == min(len(owners), _SAMPLE):
                continue
            if np.isfinite(numbers).mean() >= 0.9 and not _ID.search(name):
                self.numbers[name] = numbers[np.isfinite(numbers)].tolist()
            elif len(counts) <= 0.8 * len(values[name]):  # otherwise a link or free text
                self.labels[name] = counts
            else:
                continue
            self.names.append(name)


def choose_schema(items: Survey, users: Survey) -> Schema:
    traits = {}
    for name in users.names[: TRAITS - 2]:
        common = users.labels.get(name, Counter()).most_common(_COMMON_VALUES)
        traits[name] = {value: code for code, (value, _) in enumerate(common)}
    return Schema(tuple(items.labels)[: TAGS - 1], tuple(items.numbers)[:NUMBERS], traits)
