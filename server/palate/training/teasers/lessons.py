"""Items' texts and titles as tokens to learn from."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec import json
from tokenizers import Tokenizer

from palate.errors import InputError
from palate.records import Item, key_of
from palate.training.teasers.decoding import BLANK, END, MOST_WRITTEN, READ_CHARACTERS, Speller
from palate.training.teasers.guard import Guard
from palate.training.teasers.words import Lexicon, learn_lexicon, spans_of, words_of
from palate.training.teasers.writer import reading_of

LEAST_LESSONS = 20
_MOST_STOCK = 4000
_MOST_BLANK = 0.3  # of a title's tokens


class Lesson(NamedTuple):
    item: Item
    source: list[int]
    title: list[int]  # BLANK for what the text lacks, which would teach the writer to invent


def lessons_from(
    items: Sequence[Item], tokenizer: Tokenizer
) -> tuple[Lexicon, Speller, list[Lesson]]:
    """Items that share a text come together, so that a split leaves few on both sides."""
    texts = {text for item in items for text in (item.title, item.text[: 2 * READ_CHARACTERS])}
    lexicon, speller = learn_lexicon(texts, _leanings(tokenizer)), Speller(tokenizer)
    found = [
        Lesson(item, speller.tokens(reading_of(item, lexicon)), _title(item, lexicon, speller))
        for item in sorted(items, key=lambda item: key_of(item.text))
    ]
    borrowed = Counter(token for each in found for token in {*each.title}.difference(each.source))
    stock = {token for token, _ in borrowed.most_common(_MOST_STOCK)} - speller.special
    lessons = []
    for item, source, title in found:
        own = set(source) - speller.special
        title = [token if token in stock or token in own else BLANK for token in title]
        if 1 < len(title) <= MOST_WRITTEN and title.count(BLANK) <= _MOST_BLANK * len(title):
            lessons.append(Lesson(item, source, title))
    if len(lessons) < LEAST_LESSONS:
        raise InputError(
            f"only {len(lessons)} items have a text and a short title that the text bears out, and "
            f"the writer needs {LEAST_LESSONS} to learn from; give more items a title and a text"
        )
    return lexicon, Speller(tokenizer, sorted(stock)), lessons


def _title(item: Item, lexicon: Lexicon, speller: Speller) -> list[int]:
    title, guard = lexicon.plain_case(item.title, item.text), Guard(lexicon, "", item.text)
    words = zip(spans_of(title), words_of(title), strict=False)
    lacked = [range(start + 1, end + 1) for (start, end), word in words if guard.lacks(word)]
    found = speller.tokenizer.encode(title, add_special_tokens=False)
    tokens = zip(found.ids, found.offsets, strict=True)
    kept = (BLANK if any(end in at for at in lacked) else token for token, (_, end) in tokens)
    return [*kept, END]


def _leanings(tokenizer: Tokenizer) -> dict[str, float]:
    """A unigram tokenizer knows how often its pretraining saw each word in each case."""
    model = json.decode(tokenizer.to_str())["model"]
    pieces = model["vocab"] if model["type"] == "Unigram" else ()
    chances = {piece[1:]: chance for piece, chance in pieces if piece.startswith("▁")}
    rarest = min(chances.values(), default=-inf)
    return {
        word: chances.get(word, rarest) - chances.get(word.capitalize(), rarest)
        for word in map(str.lower, chances)
    }
