"""A trained writer in its folder. It runs on ONNX, and needs no torch."""

import os
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import DecodeError, Struct, msgpack
from tokenizers import Tokenizer

from palate.errors import InputError
from palate.onnx_models import open_model
from palate.records import Floats, Item
from palate.training.teasers import decoding, reward
from palate.training.teasers.decoding import Batch, Speller, Step, Tokens
from palate.training.teasers.guard import Fault, Guard
from palate.training.teasers.words import Lexicon, is_title_case, styled, words_of

_READER, _CONTINUER = "reader.onnx", "continuer.onnx"
_TOKENIZER, _KNOWLEDGE = "tokenizer.json", "knowledge.msgpack"
_ITEMS_AT_ONCE = 8
_MOST_OVERLAP = 0.6  # of two teasers' words


class Knowledge(Struct):
    lexicon: Lexicon
    stock: list[int]
    reward: bytes  # float32 weights


class Draft(NamedTuple):
    text: str
    fault: Fault
    score: float  # the reward model's, unless it has a fault


def reading_of(item: Item, lexicon: Lexicon) -> str:
    text = item.text[: decoding.READ_CHARACTERS]
    return lexicon.plain_case(text, text)


def shown_form(draft: str, item: Item) -> str:
    return styled(draft, is_title_case(item.title))


def fault_of(draft: str, item: Item, guard: Guard) -> Fault:
    """Both as written, where a capital gives a name away, and as it will be shown."""
    return guard.fault(draft) or guard.fault(shown_form(draft, item))


def overlap(first: str, second: str) -> float:
    """The share of the shorter one's words that the other has too."""
    a, b = ({w.key for w in words_of(text) if w.key[0].isalnum()} for text in (first, second))
    return len(a & b) / max(min(len(a), len(b)), 1)


def best_distinct(drafts: Sequence[Draft], taken: Sequence[str], count: int) -> list[str]:
    """Those that pass the guard, by reward, each unlike the ones before it and those `taken`."""
    chosen: list[str] = []
    for draft in sorted(drafts, key=lambda draft: -draft.score):
        unlike = (overlap(draft.text, other) <= _MOST_OVERLAP for other in [*taken, *chosen])
        if len(chosen) < count and not draft.fault and all(unlike):
            chosen.append(draft.text)
    return chosen


def save_writer(
    folder: Path, models: tuple[bytes, bytes], tokenizer: Tokenizer, knowledge: Knowledge
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _READER).write_bytes(models[0])
    (folder / _CONTINUER).write_bytes(models[1])
    (folder / _KNOWLEDGE).write_bytes(msgpack.encode(knowledge))
    tokenizer.save(str(folder / _TOKENIZER))


class Writer:
    def __init__(self, folder: Path) -> None:
        try:
            knowledge = msgpack.decode((folder / _KNOWLEDGE).read_bytes(), type=Knowledge)
            tokenizer = Tokenizer.from_buffer((folder / _TOKENIZER).read_bytes())
        except (OSError, DecodeError, ValueError) as error:
            raise InputError(f"cannot load {folder} ({error}); write with --train") from error
        self._lexicon, self._speller = knowledge.lexicon, Speller(tokenizer, knowledge.stock)
        self._weights = np.frombuffer(knowledge.reward, np.float32)
        threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        self._reader = open_model(folder / _READER, threads)
        self._continuer = open_model(folder / _CONTINUER, threads)

    def drafts(
        self, items: Sequence[Item], samples: int, random: np.random.Generator
    ) -> Iterator[list[Draft]]:
        """For each item, the greedy draft and then the sampled ones."""
        for first in range(0, len(items), _ITEMS_AT_ONCE):
            some = items[first : first + _ITEMS_AT_ONCE]
            batch = self.batch(some)
            places = decoding.draw(self.stepper(batch), batch.once, len(some), samples, random)
            drafted = []
            for item, texts in zip(some, self._speller.texts(batch, places), strict=True):
                guard = Guard(self._lexicon, item.title, item.text)
                drafted.append([(shown_form(t, item), fault_of(t, item, guard)) for t in texts])
            passed = sorted({text for each in drafted for text, fault in each if not fault})
            scores = dict(zip(passed, self.scores(passed).tolist(), strict=True)) if passed else {}
            for each in drafted:
                yield [Draft(text, fault, -inf if fault else scores[text]) for text, fault in each]

    def scores(self, texts: Sequence[str]) -> Floats:
        """The reward model's."""

        def encode(tokens: Tokens) -> Floats:
            return self._reader.run(["gists"], {"tokens": tokens, "vocabulary": tokens[0, :1]})[0]

        return reward.gists(encode, self._speller, texts) @ self._weights

    def batch(self, items: Sequence[Item]) -> Batch:
        speller = self._speller
        return speller.batch([speller.tokens(reading_of(item, self._lexicon)) for item in items])

    def stepper(self, batch: Batch) -> Step:
        inputs = self._continuer.get_inputs()
        source = {"tokens": batch.tokens, "vocabulary": batch.vocabulary}
        _, *reading = self._reader.run(None, source)
        state: list[Floats] = []

        def step(places: Tokens) -> Floats:
            past = state or [
                np.zeros((*places.shape[:2], each.shape[2], 0, each.shape[4]), np.float32)
                for each in inputs[1 + len(reading) :]
            ]
            given = zip(inputs, [places, *reading, *past], strict=True)
            logits, *state[:] = self._continuer.run(None, {i.name: value for i, value in given})
            return logits + batch.barred[:, None, None]

        return step
