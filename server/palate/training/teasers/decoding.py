"""From texts to tokens and back, and the sampling loop that torch and ONNX share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from palate.records import Floats, Mask
from palate.training.teasers.english import FUNCTION_WORDS

Tokens = NDArray[np.int64]
# From each draft's last place [items, drafts, 1] to the logits of its next [items, drafts, 1, n].
Step = Callable[[Tokens], Floats]

START, END, BLANK = 0, 1, 2  # in T5 both as tokens and, since a vocabulary is sorted, as places
MOST_READ, MOST_WRITTEN = 96, 28
READ_CHARACTERS = 1000
TEMPERATURE = 0.7
NEVER = -1e9


class Batch(NamedTuple):
    """An item may use the stock tokens and its own. That spares most of the output layer."""

    tokens: Tokens  # [items, length]
    vocabulary: Tokens  # sorted; drafts hold places in it
    barred: Floats  # [items, vocabulary], to add to logits
    once: Mask  # [vocabulary]: content words, which a draft may not repeat


class Speller:
    def __init__(self, tokenizer: Tokenizer, stock: Sequence[int] = ()) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer, self.stock = tokenizer, list(stock)
        self.special = {START, BLANK, *tokenizer.get_added_tokens_decoder()} - {END}
        self._content = [
            token
            for piece, token in tokenizer.get_vocab().items()
            if piece[0] == "▁" and piece[3:].isalpha() and piece[1:] not in FUNCTION_WORDS
        ]

    def tokens(self, text: str) -> list[int]:
        found = self.tokenizer.encode(text, add_special_tokens=False).ids
        return [*found[: MOST_READ - 1], END]

    def batch(self, sources: Sequence[list[int]]) -> Batch:
        tokens = padded(sources)
        vocabulary = np.unique([START, END, BLANK, *self.stock, *tokens.ravel()])
        barred = np.full((len(tokens), len(vocabulary)), NEVER, np.float32)
        barred[:, np.searchsorted(vocabulary, self.stock)] = 0
        np.put_along_axis(barred, np.searchsorted(vocabulary, tokens), 0, axis=1)
        barred[:, np.isin(vocabulary, list(self.special))] = NEVER
        return Batch(tokens, vocabulary, barred, np.isin(vocabulary, self._content))

    def texts(self, batch: Batch, drafts: Tokens) -> list[list[str]]:
        """A draft that never ended is empty."""
        return [
            [self.tokenizer.decode(draft).strip() if END in draft else "" for draft in item]
            for item in batch.vocabulary[drafts].tolist()
        ]


def padded(rows: Sequence[list[int]]) -> Tokens:
    length = max(map(len, rows))
    return np.array([row + [START] * (length - len(row)) for row in rows])


def repeats(once: Mask, drafts: Tokens) -> Mask:
    """For each token of each draft, the places that `draw` had ruled out by then."""
    used = np.zeros((*drafts.shape, len(once)), bool)
    np.put_along_axis(used[:, :, 1:], drafts[:, :, :-1, None], True, axis=-1)
    return np.logical_or.accumulate(used, axis=2) & once


def draw(step: Step, once: Mask, items: int, samples: int, random: np.random.Generator) -> Tokens:
    """[items, 1 + samples, length]: the greedy draft, then sampled ones. START follows END."""
    drafts = [np.full((items, 1 + samples, 1), START)]
    ended = np.zeros(drafts[0].shape, bool)
    used = np.zeros((*ended.shape, len(once)), bool)
    while len(drafts) <= MOST_WRITTEN and not ended.all():
        np.put_along_axis(used, drafts[-1][..., None], True, axis=-1)
        logits = np.where(used & once, NEVER, step(drafts[-1]))
        sums = np.exp((logits - logits.max(-1, keepdims=True)) / TEMPERATURE).cumsum(-1)
        points = random.random(ended.shape) * sums[..., -1]
        places = (sums <= points[..., None]).sum(-1)
        places[:, 0] = logits[:, 0].argmax(-1)
        drafts.append(np.where(ended, START, places))
        ended |= places == END
    return np.concatenate(drafts[1:], -1)
