"""Runs each modality's encoder over the catalogue, and puts the encoders in the bundle."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np

from palate.bundle.bundle import ENCODERS_FOLDER
from palate.bundle.projection import Part
from palate.config import EncoderSettings
from palate.encoders.storyboard import Storyboard
from palate.errors import UnavailableError
from palate.progress import Say, progress_bar
from palate.records import MODALITIES, Item, Mask, Modality
from palate.state.embeddings import Embedder, source_of
from palate.training.batch.embedder import BatchEmbedder
from palate.training.batch.runner import current_batch, local_cores
from palate.training.encoders.shelf import installed_encoder
from palate.training.encoders.storyboard import train_storyboard
from palate.training.histories import Likes
from palate.training.pairs import visit_pairs

_MOST_CLIPS = 10_000  # that the video transformer trains on; each is 16 embeddings in memory


class Embedding:
    def __init__(
        self, items: list[Item], settings: EncoderSettings, data: Path, folder: Path, say: Say
    ) -> None:
        self._items, self._settings, self._data, self._say = items, settings, data, say
        self._folder = folder / ENCODERS_FOLDER

    def run(self, likes: Likes, aside: Mask, random: np.random.Generator) -> dict[str, Part]:
        """The modalities that some item has and that could be read. Likes name places in items."""
        parts: dict[str, Part] = {}
        for modality in MODALITIES:
            if not (encoder := self._encoder(modality)):
                continue
            folder = shutil.copytree(encoder, self._folder / modality)
            with closing(self._embedder(modality, folder)) as embedder:
                if modality == "video" and self._fit(embedder, likes, aside, random):
                    embedder.storyboard = Storyboard(folder)
                part = _read(embedder, self._items, modality)
            if len(part.vectors):
                parts[modality] = part
                count = np.count_nonzero(part.places >= 0)
                self._say(
                    f"Read the {modality} of {count:,} items; encoded {embedder.encoded:,} anew."
                )
            else:
                shutil.rmtree(folder)
        return parts

    def _embedder(self, modality: Modality, folder: Path) -> Embedder:
        if current_batch().remote:
            return BatchEmbedder(self._data, modality, folder)
        return Embedder(self._data, modality, folder, local_cores())

    def _encoder(self, modality: Modality) -> Path | None:
        settings, name = self._settings, getattr(self._settings, modality)
        if not any(source_of(item, modality) for item in self._items):
            return None
        if not name:
            self._say(f"Skipped {modality}: encoder.{modality} is empty.")
            return None
        try:
            if modality != "text":
                return installed_encoder(self._data, name, "image", self._say)
            if not settings.adapt_steps:
                return installed_encoder(self._data, name, "text", self._say)
            from palate.training.encoders.text_adaptation import adapted_encoder

            texts = [text for item in self._items if (text := source_of(item, "text"))]
            return adapted_encoder(self._data, name, texts, settings.adapt_steps, self._say)
        except UnavailableError as error:
            if name != getattr(EncoderSettings(), modality):
                raise
            self._say(f"Skipped {modality}: {error}.")
            return None

    def _fit(
        self, embedder: Embedder, likes: Likes, aside: Mask, random: np.random.Generator
    ) -> bool:
        """Train the video transformer on the most liked clips, if enough were liked together."""
        has_clip = [bool(source_of(item, "video")) for item in self._items]
        counts = np.bincount(likes.rows, minlength=len(aside)) * has_clip
        chosen = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLIPS)]
        liked = [self._items[place] for place in chosen]
        chosen = chosen[_read(embedder, liked, "liked video").places >= 0]
        places = np.full(len(aside), -1, np.int32)
        places[chosen] = np.arange(len(chosen))
        if not (pairs := visit_pairs(likes.renumbered(places), aside[chosen], random)):
            self._say("Skipped the video transformer: too few clips were liked together.")
            return False
        digests = [source_of(self._items[place], "video") for place in chosen]
        frames = embedder.raw(digests)
        stacked = np.array([frames[digest] for digest in digests])
        train_storyboard(stacked, pairs, self._folder / "video", random)
        return True


def _read(embedder: Embedder, items: list[Item], label: str) -> Part:
    with progress_bar(f"reading {label}", len(items), " items") as bar:
        return embedder.embed(items, bar.update)
