"""The sentences of reviews that can be quoted."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from zlib import crc32

from palate.storage.reviews import MAX_CHARACTERS

_LEAST_WORDS, _MOST_WORDS, _MOST_CHARACTERS = 5, 35, 250
# Reviews that lost their line breaks have no space after a full stop.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b\w\.)(?<!\b(?:vs|Mr|Ms|Dr|St)\.)(?<!\.\.)(?:\s+|(?=[A-Z][a-z' ]))|\n"
)
_MARKUP = re.compile(r"&#?\w+;|</?[a-zA-Z]")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_SYLLABLE = re.compile(r"[aeiouy]+(?<![^l]e)|[aeiouy]+(?=\w)")


def word_hashes(text: str) -> list[int]:
    plain = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return [crc32(word.encode()) for word in _WORD.findall(plain)]


def reading_ease(sentence: str, words: int) -> float:
    """Flesch's, from 0 to 1."""
    syllables = max(len(_SYLLABLE.findall(sentence.lower())), words)
    return min(max(2.06835 - 0.01015 * words - 0.846 * syllables / words, 0), 1)


def quotable(texts: list[str], most: int) -> dict[str, list[int]]:
    """Distinct sentences with their words, taken from each review in turn."""
    in_turn = filter(None, chain.from_iterable(zip_longest(*map(_quotable, texts))))
    return dict(islice(in_turn, most))


def _quotable(text: str) -> Iterator[tuple[str, list[int]]]:
    sentences = _BREAK.split(text)
    for sentence in sentences[:-1] if len(text) >= MAX_CHARACTERS else sentences:  # one was cut
        sentence = " ".join(sentence.split())
        if len(sentence) > _MOST_CHARACTERS or not sentence.isprintable():
            continue
        words = word_hashes(sentence)
        if _LEAST_WORDS <= len(words) <= _MOST_WORDS and not _MARKUP.search(sentence):
            yield sentence, words
