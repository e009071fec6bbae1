"""What the explainer's agents are given of a user and an item, in training and serving alike."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import DIMENSIONS
from palate.bundle.aspects.opinions import text_sentiment
from palate.bundle.explainer.sentences import quotable, reading_ease, word_hashes
from palate.bundle.projection import unit
from palate.records import Floats, key_of
from palate.storage.reviews import reviews_in
from palate.storage.store import Profile

ITEMS_FILE, WORDS_FILE, LABELS_FILE = "items.npy", "words.npy", "labels.npy"
MOST_PICKS = 3
REVIEWS, LABELS, SENTENCES = 12, 8, 32  # of one item, at most
COMPONENTS = LABELS + SENTENCES
WINDOWS = 1, 5, 30  # of the latest likes
LIKES_READ = WINDOWS[-1]
SPACES = 3  # words, ALS and content
ITEM_WIDTH = SPACES * DIMENSIONS + 2  # and then its popularity, and its score for a newcomer
USER_WIDTH = len(WINDOWS) * ITEM_WIDTH + DIMENSIONS + 1
IS_SENTENCE, LENGTH, READABILITY, SENTIMENT, TOPICALITY, COMPONENT_WIDTH = range(
    DIMENSIONS, DIMENSIONS + 6
)
ITEM = np.dtype(
    [
        ("key", "<i8"),
        ("writers", "<i8", REVIEWS),  # keys, and then zeros
        ("digests", "<i8", REVIEWS),  # of the texts that were found fit to show
        ("labels", "<i4", LABELS),  # places in LABELS_FILE, and then -1
        ("vector", "<f2", ITEM_WIDTH),
    ]
)
WORD = np.dtype([("hash", "<u4"), ("weight", "<f4"), ("vector", "<f2", DIMENSIONS)])
USUAL_WORDS = 15  # a LENGTH of 1
_OWN_REVIEWS = 8

Profiles = Callable[[Sequence[int]], dict[int, Profile]]


class Evidence(NamedTuple):
    text: str
    attribute: str = ""  # its name, of which `text` is the value; empty for a review's sentence


def word_places(
    known: NDArray[np.uint32], texts: Sequence[Collection[int]]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each of the hashes that is in the sorted `known`: its text's place, and its own there."""
    hashes = np.fromiter(chain.from_iterable(texts), np.uint32)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    found = np.searchsorted(known, hashes)
    kept = np.flatnonzero(found < len(known))
    kept = kept[known[found[kept]] == hashes[kept]]
    return owners[kept], found[kept]


class Reader:
    def __init__(self, folder: Path) -> None:
        self.items, self._words, self._labels = (
            np.asarray(np.load(folder / name, "r"))
            for name in (ITEMS_FILE, WORDS_FILE, LABELS_FILE)
        )
        self._hashes = self._words["hash"].copy()

    def item(self, rows: int | NDArray[np.intp]) -> Floats:
        return self.items["vector"][rows].astype(np.float32)

    def user(self, reviews: bytes, liked: list[int]) -> Floats:
        """From what they liked and wrote: no id and no trait."""
        rows = np.array([row for row in liked[:LIKES_READ] if row < len(self.items)], np.intp)
        places = np.arange(len(rows))
        weights = (places < np.array(WINDOWS)[:, None]) / (places + 3)
        views = weights / weights.sum(axis=1, keepdims=True).clip(1e-6) @ self.item(rows)
        texts = [word_hashes(review.text) for review in reviews_in(reviews)[-_OWN_REVIEWS:]]
        written = unit(self._vectors(texts)[0].sum(axis=0, keepdims=True))
        parts = views.ravel(), written[0], [np.log1p(len(rows)) / 2]
        return np.concatenate(parts, dtype=np.float32)

    def components(
        self, row: int, profiles: Profiles, own: bytes = b""
    ) -> tuple[list[Evidence], Floats]:
        """What may be picked, and a row for each before zeros. A user's `own` review is not."""
        item, rows = self.items[row], np.zeros((COMPONENTS, COMPONENT_WIDTH), np.float32)
        labels = self._labels[item["labels"][item["labels"] >= 0]]
        evidence = [Evidence(label["text"].decode(), label["name"].decode()) for label in labels]
        rows[: len(labels), :DIMENSIONS] = labels["vector"]
        rows[: len(labels), [LENGTH, READABILITY]] = 0.2, 0.8
        sentences = quotable(self._texts(row, profiles, own), SENTENCES)
        rest = rows[len(labels) : len(labels) + len(sentences)]
        rest[:, :DIMENSIONS], rest[:, TOPICALITY] = self._vectors(list(sentences.values()))
        for values, (text, words) in zip(rest, sentences.items(), strict=True):
            ease = reading_ease(text, len(words))
            values[IS_SENTENCE:TOPICALITY] = 1, len(words) / USUAL_WORDS, ease, text_sentiment(text)
        return evidence + list(map(Evidence, sentences)), rows

    def _texts(self, row: int, profiles: Profiles, own: bytes) -> list[str]:
        """Less those that have since been deleted or changed."""
        item = self.items[row]
        key, writers, digests = (item[name].tolist() for name in ("key", "writers", "digests"))
        found = profiles(writers) if (writers := list(filter(None, writers))) else {}
        viewers = {review.text for review in reviews_in(own) if review.item == key}
        return [
            review.text
            for writer, digest in zip(writers, digests, strict=False)
            if writer in found
            for review in reviews_in(found[writer].reviews)
            if review.item == key and key_of(review.text) == digest and review.text not in viewers
        ]

    def _vectors(self, texts: Sequence[list[int]]) -> tuple[Floats, Floats]:
        """Unit vectors, and how much of each text's weight points their way."""
        owners, places = word_places(self._hashes, texts)
        words = self._words[places]
        weights = (owners == np.arange(len(texts))[:, None]) * words["weight"]
        sums = weights @ words["vector"].astype(np.float32)
        shares = np.linalg.norm(sums, axis=1) / np.linalg.norm(weights, axis=1).clip(1e-6)
        return unit(sums), shares
