"""What a user's queries suggest about them: runs the models of `training.models.hura`."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec import Struct, json, msgpack
from numpy.typing import NDArray

from palate.bundle.schema import AGE_BANDS
from palate.onnx_models import open_model
from palate.records import User

QUERY_WORDS = 10
QUERY = np.dtype([("time", "<i8"), ("words", "<u4", QUERY_WORDS)])  # hashes, then zeros
PADDING, UNKNOWN_WORD, FIRST_WORD = 0, 1, 2
AGE, GENDER = "age", "gender"
TRAITS_FILE = "inference.json"
VOCABULARY_FILE = "inference-words.npy"
_BAND_NAMES = (
    f"under {AGE_BANDS[0]}",
    *(f"{first}-{end - 1}" for first, end in pairwise(AGE_BANDS)),
    f"{AGE_BANDS[-1]} and over",
)
# What stands for a band where the ranker wants years.
_BAND_AGES = {
    name: (first + end - 1) // 2
    for name, (first, end) in zip(_BAND_NAMES, pairwise((13, *AGE_BANDS, 66)), strict=True)
}

Hashes = NDArray[np.uint32]
WordNumbers = NDArray[np.int32]


class Trait(Struct, frozen=True):
    name: str
    file: str
    values: tuple[str, ...]  # the empty one stands for all rare values, and is never inferred
    least_probabilities: tuple[float, ...]  # below which the model abstains


class Guess(Struct, array_like=True, gc=False):
    trait: str
    value: str
    probability: float


_decode_guesses = msgpack.Decoder(list[Guess]).decode


def age_band(age: int) -> str:
    return _BAND_NAMES[bisect_right(AGE_BANDS, age)]


def declared_value(user: User, trait: str) -> str:
    """In the terms of a guess. Empty if the user declared none."""
    if trait == AGE:
        return age_band(user.age) if user.age else ""
    return user.gender if trait == GENDER else user.attributes.get(trait, "")


def open_guesses(declared: User | None, inferred: bytes) -> list[Guess]:
    """Those about which the user has declared nothing."""
    guesses = _decode_guesses(inferred) if inferred else []
    return [g for g in guesses if not declared_value(declared, g.trait)] if declared else guesses


def word_numbers(queries: bytes, vocabulary: Hashes) -> WordNumbers:
    """A row for each query that has a known word."""
    hashes = np.frombuffer(queries, QUERY)["words"]
    places = np.searchsorted(vocabulary[:-1], hashes)
    known = vocabulary[places] == hashes
    numbers = np.where(known, places + FIRST_WORD, np.where(hashes, UNKNOWN_WORD, PADDING))
    return numbers[known.any(axis=1)].astype(np.int32)


class Inference:
    """Threads can share one."""

    def __init__(self, folder: Path, traits: Sequence[Trait]) -> None:
        self.traits = traits
        self._vocabulary = np.load(folder / VOCABULARY_FILE)
        self._models = [open_model(folder / trait.file, 1) for trait in traits]

    def probabilities(self, queries: bytes) -> list[NDArray[np.float32]]:
        """Of each trait's values. Empty if no word is known."""
        words = word_numbers(queries, self._vocabulary)
        return [model.run(None, {"words": words})[0] for model in self._models if len(words)]

    def infer(self, queries: bytes) -> bytes:
        """Packed guesses, or nothing."""
        if not queries:
            return b""
        guesses = []
        for trait, shares in zip(self.traits, self.probabilities(queries), strict=False):
            best = int(shares.argmax())
            if trait.values[best] and shares[best] >= trait.least_probabilities[best]:
                guesses.append(Guess(trait.name, trait.values[best], float(shares[best])))
        return msgpack.encode(guesses) if guesses else b""

    def completed(self, declared: User | None, inferred: bytes) -> User:
        """The user, with guesses where they declared nothing."""
        user = declared or User("")
        age, gender, attributes = user.age, user.gender, user.attributes
        for guess in open_guesses(declared, inferred):
            if guess.trait == AGE:
                age = _BAND_AGES[guess.value]
            elif guess.trait == GENDER:
                gender = guess.value
            else:
                attributes = attributes | {guess.trait: guess.value}
        return User(user.user_id, age, gender, attributes)


def load_inference(folder: Path | None) -> Inference | None:
    if folder is None or not (folder / TRAITS_FILE).exists():
        return None
    return Inference(folder, json.decode((folder / TRAITS_FILE).read_bytes(), type=list[Trait]))
