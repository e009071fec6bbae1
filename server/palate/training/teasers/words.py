"""Text as words, and which words a catalogue uses as ordinary ones and not as names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from palate.training.teasers.english import FUNCTION_WORDS

_TOKEN = re.compile(r"\d+(?:[.,:/]\d+)+\w*|\w+(?:'\w+)*|\S")
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_SENTENCE_END = re.compile(r"(?<=[.!?:]) |(?<=[.!?:][\"')]) ")
_LEAST_USES = 2
_LOWER_FOR_EACH_CAPITAL = 4
_CLEAR_LEANING = 1.0
_ENGLISH_SHARE = 0.2  # of function words


class Word(NamedTuple):
    """A word, a number or a mark."""

    form: str
    key: str  # in lower case, and without a possessive
    named: bool  # its capital is not explained by its place or by Title Case

    @property
    def is_content(self) -> bool:
        return self.key[0].isalnum() and self.key not in FUNCTION_WORDS


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS).split())


def is_title_case(text: str) -> bool:
    """Most styles leave short words alone."""
    words = [form for form in _TOKEN.findall(text)[1:] if form[0].isalpha()]
    capitals = sum(not word.islower() for word in words)
    return capitals >= max(len(words) / 2, 1) and not any(w.islower() and w[4:] for w in words)


def words_of(text: str) -> list[Word]:
    return [word for sentence in _SENTENCE_END.split(tidy(text)) for word in _words(sentence)]


def _words(sentence: str) -> Iterator[Word]:
    titled, opening, shouted = is_title_case(sentence), True, sentence.isupper()
    for form in _TOKEN.findall(sentence):
        key = form.lower()
        key = key if key in FUNCTION_WORDS else key.removesuffix("'s")
        unexplained = not (titled or opening) or (form[1:] != form[1:].lower() and not shouted)
        is_i = key.partition("'")[0] == "i"
        yield Word(form, key, unexplained and form != form.lower() and not is_i)
        opening = form == '"' or (opening and not form[0].isalnum())


class Lexicon(Struct, frozen=True):
    ordinary: frozenset[str]
    name_pairs: frozenset[tuple[str, str]]  # such as White House, whose words are ordinary

    def plain_case(self, text: str, about: str) -> str:
        """Capitals for names only. The writer works in this form, so its capitals mean names."""
        known = words_of(about)
        forms = {word.key: word.form for word in known if word.named}
        forms |= {word.key: word.form for word in known if word.form.islower()}

        def plain(found: re.Match[str]) -> str:
            form, key = found[0], found[0].lower()
            if key.partition("'")[0] == "i":
                return form.capitalize()
            stem = key.removesuffix("'s")
            is_ordinary = forms[stem].islower() if stem in forms else stem in self.ordinary
            return key if is_ordinary or (key in FUNCTION_WORDS and not form.isupper()) else form

        return _TOKEN.sub(plain, tidy(text))


def spans_of(text: str) -> list[tuple[int, int]]:
    """Where each of the words of a tidy text is."""
    return [found.span() for found in _TOKEN.finditer(text)]


def styled(text: str, title_case: bool) -> str:
    """From plain case to the style of an item's title."""

    def capital(found: re.Match[str]) -> str:
        return found[0][0].upper() + found[0][1:] if found[0].islower() else found[0]

    if title_case:
        return _TOKEN.sub(capital, text)
    return re.sub(r"(?:^|(?<=[.!?] )|(?<=^[\"']))\w+", capital, text)


def learn_lexicon(texts: Iterable[str], leanings: Mapping[str, float]) -> Lexicon:
    """`leanings` are a pretrained model's log odds that a word is written in lower case.

    Only English counts, since the guard would not know another language's numbers and offers.
    """
    lower: Counter[str] = Counter()
    capital: Counter[str] = Counter()
    seen, pairs = set(), set()
    for words in map(words_of, texts):
        pairs |= {(a.key, b.key) for a, b in pairwise(words) if a.named and b.named}
        words = [word for word in words if word.key[0].isalpha()]
        capital.update({word.key for word in words if word.named})
        function_words = [word.key for word in words if not word.is_content]
        if len(function_words) >= _ENGLISH_SHARE * len(words) and len(set(function_words)) > 2:
            lower.update({word.key for word in words if word.form.islower()})
            seen |= {word.key for word in words}

    def is_ordinary(word: str) -> bool:
        leaning = leanings.get(word, 0)
        uses = lower[word] + _LEAST_USES * (leaning > _CLEAR_LEANING)
        return leaning >= 0 and uses >= max(_LEAST_USES, _LOWER_FOR_EACH_CAPITAL * capital[word])

    names = frozenset(pair for pair in pairs if FUNCTION_WORDS.isdisjoint(pair))
    return Lexicon(FUNCTION_WORDS.union(filter(is_ordinary, seen)), names)
