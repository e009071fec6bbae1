"""Holds a teaser to what its item says. In doubt it refuses, since another can be written."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from palate.training.teasers import english
from palate.training.teasers.words import Lexicon, Word, words_of

Fault = Literal["", "number", "offer", "name", "off topic", "garbled"]

_PUNCTUATION = frozenset(".,:;!?'\"()-")
_STRAY_MARK = re.compile(r"(^| )([,:;!?]|\.(?!\.\.))")
_MOST_CHARACTERS = 20_000
_REACH = 3  # how many words from a number or an offer may be what it is about
_LEAST_WORDS = 4
_OWN_SHARE = 0.6  # of a teaser's content words, at least, are the item's


class _Claim(NamedTuple):
    """A number with its signs, or a word that makes an offer."""

    what: tuple[str, ...]
    before: list[Word]  # in its clause, nearest first
    after: list[Word]

    @property
    def negated(self) -> bool:
        near = [word.key for word in self.before + self.after]
        return any(key in english.NEGATIONS or key.endswith("n't") for key in near)


class Guard:
    def __init__(self, lexicon: Lexicon, title: str, text: str) -> None:
        self._lexicon = lexicon
        words = words_of(f"{title}. {text[:_MOST_CHARACTERS]}")
        self._keys = {word.key for word in words}
        self._stems = {_stem(word) for word in words}
        self._pairs = {(a.key, b.key) for a, b in pairwise(words)}
        lower = {word.key for word in words if word.form.islower()}
        self._names = {
            word.key
            for word in words
            if word.named
            or (
                (word.form != word.form.lower() and word.key not in lower)
                and word.key not in lexicon.ordinary
            )
        }
        self._numbers, self._offers = list(_numbers(words)), list(_offers(words))
        self._phrases = _phrases(words)

    def fault(self, teaser: str) -> Fault:
        """Why it may not be served, or nothing."""
        words = [word for word in words_of(teaser) if word.key[0].isalnum()]
        if invention := self.invention(teaser):
            return invention
        content = [_stem(word) for word in words if word.is_content]
        pairs = list(pairwise(word.key for word in words))
        if (
            len(words) < _LEAST_WORDS
            or len(set(content)) < len(content)
            or len(set(pairs)) < len(pairs)
            or any(a == b for a, b in pairs)
            or teaser.count('"') % 2
            or teaser.count("(") != teaser.count(")")
            or _STRAY_MARK.search(teaser)
            or not teaser.isprintable()
        ):
            return "garbled"
        own = sum(stem in self._stems for stem in content)
        return "off topic" if own < max(_OWN_SHARE * len(content), 1) else ""

    def invention(self, teaser: str) -> Fault:
        """The kind of thing that it states and the item does not, or nothing."""
        words = words_of(teaser)
        for number in _numbers(words):
            if not any(self._is_same_number(number, known) for known in self._numbers):
                return "number"
        for offer in _offers(words):
            if not any(_is_same_offer(offer, known) for known in self._offers):
                return "offer"
        if not _phrases(words) <= self._phrases:
            return "offer"
        return "name" if self._names_a_stranger(words) else ""

    def lacks(self, word: Word) -> bool:
        """Whether the word is an invention wherever it stands."""
        if word.key in self._keys or word.key in _PUNCTUATION:
            return False
        if figure := _figure(word.key):
            return not any(figure in number.what for number in self._numbers)
        return word.key not in self._lexicon.ordinary or bool(
            english.OFFER_WORD.fullmatch(word.key)
        )

    def _is_same_number(self, number: _Claim, known: _Claim) -> bool:
        """Five years do not make five reasons."""
        if number.what != known.what:
            return False
        follows_a_name = number.before and number.before[0].key in self._names
        if follows_a_name and not _is_among(number.before[0], known.before[:1]):
            return False
        for side, known_side in (number.after, known.after), (number.before, known.before):
            if side and side[0].is_content:
                return _is_among(side[0], known_side)
        return _shares_a_neighbour(number, known)

    def _names_a_stranger(self, words: Sequence[Word]) -> bool:
        """Any word counts as a name unless it is known to be ordinary, whatever its case."""
        for word in words:
            judged = _figure(word.key) or english.OFFER_WORD.fullmatch(word.key)
            if (self.lacks(word) and not judged) or (word.named and word.key not in self._names):
                return True
        for first, second in pairwise(words):
            pair = first.key, second.key
            joined = self._names.issuperset(pair) and first.is_content and second.is_content
            if (joined or pair in self._lexicon.name_pairs) and pair not in self._pairs:
                return True
        return False


def _stem(word: Word) -> str:
    return word.key.removesuffix("s")


def _is_among(word: Word, others: Sequence[Word]) -> bool:
    return _stem(word) in map(_stem, others)


def _shares_a_neighbour(claim: _Claim, known: _Claim) -> bool:
    sides = (claim.before, known.before), (claim.after, known.after)
    return any(side and _is_among(side[0], known_side[:1]) for side, known_side in sides)


def _is_same_offer(offer: _Claim, known: _Claim) -> bool:
    """Sugar-free is not free, and free returns are not free shipping."""
    if offer.what != known.what or offer.negated != known.negated:
        return False
    near = [word for word in offer.before[:1] + offer.after[:1] if word.is_content]
    about_the_same = all(_is_among(word, known.before + known.after) for word in near)
    return about_the_same and _shares_a_neighbour(offer, known)


def _figure(key: str) -> str:
    """One spelling for each number and each sign of money or share; nothing for other words."""
    if any(character.isnumeric() for character in key):
        whole, *thousands = key.split(",")
        return whole + "".join(thousands) if all(len(part) == 3 for part in thousands) else key
    if key in ("%", "#") or unicodedata.category(key[0]) == "Sc" or english.QUANTITY.fullmatch(key):
        return key
    return english.NUMBERS.get(key) or english.SIGNS.get(key.removesuffix("s"), "")


def _numbers(words: Sequence[Word]) -> Iterator[_Claim]:
    """A run such as "$5 million" or "twenty-one" is one number."""
    figures = [_figure(word.key) for word in words] + ["", ""]
    for place, (first, second) in enumerate(pairwise(words), 1):
        if second.key == "one" and first.key in english.BEFORE_PRONOUN:
            figures[place] = ""
    end = 0
    for start, figure in enumerate(figures):
        if figure and start >= end:
            end = start
            while figures[end] or (figures[end + 1] and words[end].key in "-\u2044"):
                end += 1
            parts = sorted(filter(None, figures[start:end]), key=lambda part: part[0].isalnum())
            yield _claim(tuple(parts), words, start, end)


def _offers(words: Sequence[Word]) -> Iterator[_Claim]:
    for place, word in enumerate(words):
        if english.OFFER_WORD.fullmatch(word.key):
            joined = words[place - 2].key if place > 1 and words[place - 1].key == "-" else ""
            yield _claim((joined, _stem(word)), words, place, place + 1)


def _phrases(words: Sequence[Word]) -> set[str]:
    spaced = " ".join(word.key for word in words if word.key != "-")
    return {found[0] for found in english.OFFER_PHRASE.finditer(spaced)}


def _claim(what: tuple[str, ...], words: Sequence[Word], start: int, end: int) -> _Claim:
    before = words[max(start - 2 * _REACH, 0) : start][::-1]
    return _Claim(what, _in_clause(before), _in_clause(words[end : end + 2 * _REACH]))


def _in_clause(words: Sequence[Word]) -> list[Word]:
    end = next((place for place, word in enumerate(words) if word.key in ".,;!?"), len(words))
    return [word for word in words[:end] if word.key[0].isalnum()][:_REACH]
