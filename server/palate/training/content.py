"""Gives every item its content vector."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import structs

from palate._ext.tables import DIMENSIONS
from palate.bundle.bundle import ENCODER_FOLDER
from palate.bundle.projection import Halves, InputLayout, Projection
from palate.config import EncoderSettings
from palate.errors import UnavailableError
from palate.progress import progress_bar
from palate.records import Floats, Item, keys_of
from palate.state.catalogue import Catalogue
from palate.state.embeddings import TextEmbedder, text_of
from palate.training.attributes import Survey
from palate.training.dataset import Likes
from palate.training.item2vec import train_item2vec, visit_pairs
from palate.training.text_model import copy_text_model

Say = Callable[[str], None]
_VOCABULARY = 50_000
_BANDS = 16


def embed_text(
    items: list[Item], settings: EncoderSettings, data: Path, folder: Path, say: Say
) -> tuple[str, Halves]:
    """The encoder's fingerprint and each item's embedding. The encoder goes into the bundle."""
    nothing = "", np.zeros((len(items), 0), np.float16)
    if not settings.text:
        say("Skipped text: encoder.text is empty.")
        return nothing
    if not any(map(text_of, items)):
        say("Skipped text: no item has a title or text.")
        return nothing
    try:
        fingerprint = copy_text_model(settings.text, data, folder / ENCODER_FOLDER)
    except UnavailableError as error:
        if settings != EncoderSettings():
            raise
        say(f"Skipped text: {error}.")
        return nothing
    embedder = TextEmbedder(data, folder / ENCODER_FOLDER, fingerprint, os.cpu_count() or 1)
    length = embedder.encoder.encode(["length"]).shape[1]
    with progress_bar("reading text", len(items), " items") as bar:
        return fingerprint, embedder.embed(items, length, bar.update)


def fit_content(
    catalogue: Catalogue,
    items: list[Item],
    survey: Survey,
    text: tuple[str, Halves],
    likes: Likes,
    random: np.random.Generator,
    say: Say,
) -> tuple[Projection | None, Floats]:
    """The net, unless items have nothing to read, and a vector for each row."""
    vectors = np.zeros((catalogue.columns.count, DIMENSIONS), np.float32)
    layout = _layout(items, survey, *text)
    if not (layout.text_length or layout.vector_length or layout.vocabulary):
        say("Skipped item2vec: items have no content, so ALS says which are alike.")
        return None, vectors
    inputs = layout.inputs(items, text[1])
    rows = catalogue.tables.find(keys_of(item.item_id for item in items))
    places = np.full(len(vectors), -1)
    places[rows] = np.arange(len(rows))
    pairs = places[visit_pairs(likes.where(places[likes.rows] >= 0), random)]
    projection, trained = train_item2vec(layout, inputs, pairs, random)
    if not trained:
        say("Skipped training item2vec: too few items were liked together. Content is used as is.")
    vectors[rows] = projection.project(inputs)
    return projection, vectors


def _layout(items: list[Item], survey: Survey, encoder: str, embeddings: Halves) -> InputLayout:
    quantiles = np.linspace(0, 1, _BANDS + 1)[1:-1]
    layout = InputLayout(
        encoder,
        embeddings.shape[1],
        max((len(item.vector) // 4 for item in items), default=0),
        edges={n: np.unique(np.quantile(v, quantiles)).tolist() for n, v in survey.numbers.items()},
    )
    counts = Counter(word for item in items for word in layout.words(item))
    words = [word for word, count in counts.most_common(_VOCABULARY) if count > 1]
    return structs.replace(layout, vocabulary={word: place for place, word in enumerate(words)})
