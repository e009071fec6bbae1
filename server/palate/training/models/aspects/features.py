"""Which words are features: the nouns that several people have had opinions on."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from palate.bundle.aspects.opinions import FUNCTION_WORDS, OPINIONS, sentiment, word_set
from palate.bundle.aspects.words import STOP, Finder, words_of
from palate.records import Review
from palate.storage.reviews import MAX_CHARACTERS

LEAST_PEOPLE = 5
# Shares of a word's uses.
_LEAST_AS_PART = 0.15  # as in "the tone" and "its tone"
_MOST_AS_THING = 0.4  # as in "this pedal" and "my guitar", for each use as a part
_MOST_AS_NAME = 0.4  # with a capital, inside a sentence
_WORD_LENGTHS = range(3, 25)
_NOT_FEATURES = frozenset(OPINIONS) | FUNCTION_WORDS | word_set("""
    about above addition after again against along already alternative amount and another any
    anyone anything are around away back been before being below best better between both bottom
    bought buy came can choice come comes concept day days deal did difference does doing done
    down during each either else end enough even ever every everyone everything experience fact
    far feature features few first for from get gets getting goes going got guy guys had has
    have having her here hers high him his how idea inside into issue issues item items job keep
    keeps kind last later least let like lot lots low luck made make makes many may money more
    most much must name new news next now off old once one ones only onto option other others
    our out outside over own part people person piece place plus point problem problems product
    products purchase put rating reason rest result results review reviewer reviewers reviews
    right said same second see seem seemed seems several she side since solution some someone
    something sort star stars start stays stuff such sure take takes than them then there these
    they thing things think this those through time times too top two under unit until upon use
    used uses using was way ways well went were what when where which who whole why will with
    within work worked working works year years you your""")  # fmt: skip

Mentions = dict[int, int]  # each node that a review names, and its sentiment: 1, -1 or 0


class Feature(NamedTuple):
    name: str
    spellings: tuple[str, ...]


@dataclass
class _Usage:
    spellings: Counter[str] = field(default_factory=Counter)
    judges: set[int] = field(default_factory=set)
    as_part: int = 0
    as_thing: int = 0
    as_name: int = 0

    def is_feature(self) -> bool:
        uses = self.spellings.total()
        return (
            self.as_part >= _LEAST_AS_PART * uses
            and self.as_thing <= _MOST_AS_THING * self.as_part
            and self.as_name <= _MOST_AS_NAME * uses
        )


@lru_cache(1 << 16)
def stem(phrase: str) -> str:
    """One form for the singular and the plural."""
    return re.sub(r"(?<=[cs]h|ss|.x)es$|(?<![su])s$", "", re.sub("ies$", "y", phrase.lower()))


def find_features(reviews: Iterable[Review], given: Collection[str] = ()) -> list[Feature]:
    """Those that the most people judged come first. `given` stems need not look like features."""
    usages = defaultdict[str, _Usage](_Usage)
    for review in reviews:
        text = review.text[:MAX_CHARACTERS]
        written, words = words_of(text), words_of(text.lower())
        for start, end in _phrases(words):
            usage = usages[stem(spelling := " ".join(words[start:end]))]
            before = words[start - 1] if start else STOP
            usage.spellings[spelling] += 1
            usage.as_part += before in ("the", "its")
            usage.as_thing += before in ("this", "these", "my", "your", "those", "other")
            usage.as_name += before != STOP and written[start].istitle()
            if sentiment(words, start, end):
                usage.judges.add(review.user)
    kept = [
        usage
        for key, usage in usages.items()
        if len(usage.judges) >= LEAST_PEOPLE and (key in given or usage.is_feature())
    ]
    kept.sort(key=lambda usage: -len(usage.judges))
    spelled = (tuple(spelling for spelling, _ in usage.spellings.most_common()) for usage in kept)
    return [Feature(spellings[0], spellings) for spellings in spelled]


def _phrases(words: list[str]) -> Iterator[tuple[int, int]]:
    """Where each run of possible nouns ends: its last word, and its last two."""
    fit = [w.isalpha() and len(w) in _WORD_LENGTHS and w not in _NOT_FEATURES for w in words]
    for last, (is_fit, runs_on) in enumerate(zip(fit, [*fit[1:], False], strict=False)):
        if is_fit and not runs_on:
            yield last, last + 1
            if last and fit[last - 1]:
                yield last - 1, last + 1


def read_mentions(reviews: Iterable[Review], spellings: Mapping[str, int]) -> Iterator[Mentions]:
    finder = Finder(spellings)
    for review in reviews:
        words, totals = words_of(review.text[:MAX_CHARACTERS].lower()), Counter[int]()
        for node, start, end in finder.find(words):
            totals[node] += sentiment(words, start, end)
        yield {node: (total > 0) - (total < 0) for node, total in totals.items()}
