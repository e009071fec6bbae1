"""Items' text embeddings, each made once and then kept."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from palate.bundle.projection import Halves
from palate.records import Item, key_of
from palate.storage.embeddings import EmbeddingCache

if TYPE_CHECKING:
    from palate.encoders.text import TextEncoder

_BATCH = 32
_CHARACTERS = 2000  # more than the encoder's tokens can hold


def text_of(item: Item) -> str:
    return f"{item.title}\n{item.text[:_CHARACTERS]}".strip()


class TextEmbedder:
    def __init__(self, data: Path, encoder_folder: Path, fingerprint: str, threads: int) -> None:
        self._cache = EmbeddingCache(data)
        self._folder, self._fingerprint, self._threads = encoder_folder, fingerprint, threads

    @cached_property
    def encoder(self) -> "TextEncoder":
        # Loaded on first use: a server that gets no new text never pays for it.
        from palate.encoders.text import TextEncoder

        return TextEncoder(self._folder, self._threads)

    def embed(
        self, items: Sequence[Item], length: int, on_done: Callable[[int], object] = int
    ) -> Halves:
        """Unit vectors, and zero for an item with no text."""
        embeddings = np.zeros((len(items), length), np.float16)
        waiting: dict[str, list[int]] = {}
        for place, text in enumerate(map(text_of, items)):
            if text and (kept := self._cache.get(self._key(text))):
                embeddings[place] = np.frombuffer(kept, np.float16)
            elif text:
                waiting.setdefault(text, []).append(place)
        on_done(len(items) - len(waiting))
        texts = sorted(waiting, key=len)  # like lengths need less padding
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            vectors = dict(zip(batch, self.encoder.encode(batch).astype(np.float16), strict=True))
            self._cache.put((self._key(text), vector.tobytes()) for text, vector in vectors.items())
            for text, vector in vectors.items():
                embeddings[waiting[text]] = vector
            on_done(len(batch))
        return embeddings

    def _key(self, text: str) -> int:
        return key_of(self._fingerprint + text)
