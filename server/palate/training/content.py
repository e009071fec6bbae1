"""Gives every item its content vector."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec import structs

from palate._ext.tables import DIMENSIONS
from palate.bundle.projection import OWN_VECTOR, InputLayout, Part, Projection
from palate.progress import Say
from palate.records import MODALITIES, Floats, Mask, Rows, keys_of
from palate.state.columns import TAKEN_DOWN
from palate.state.embeddings import source_of
from palate.training.corpus import Corpus
from palate.training.embedding import Embedding
from palate.training.histories import Likes
from palate.training.item2vec import train_item2vec
from palate.training.pairs import is_set_aside, visit_pairs

_VOCABULARY = 50_000
_BANDS = 16


class Fusion(NamedTuple):
    projection: Projection | None  # unless items have nothing to read
    vectors: Floats  # one for each item
    trained: bool = False


class Content:
    """The declared items, with their embeddings. Places are those in `items`, not rows."""

    def __init__(self, corpus: Corpus) -> None:
        catalogue, items = corpus.catalogue, corpus.items
        self.items, self._survey = items, corpus.survey
        self.keys = keys_of(item.item_id for item in items)
        self.aside, self._rows = is_set_aside(self.keys), catalogue.tables.find(self.keys)
        self._places: Rows = np.full(catalogue.columns.count, -1, np.int32)
        self._places[self._rows] = np.arange(len(items))
        self._flags = catalogue.columns.listings["flags"]
        self._embeddings: dict[str, Part] = {}
        self.parts: dict[str, Part] = {}  # the embeddings, and items' own vectors

    def by_place(self, likes: Likes) -> Likes:
        return likes.renumbered(self._places)

    def by_row(self, rows: Rows) -> Floats:
        """The fused vectors, and zero for an item that has none."""
        places = self._places[rows]
        if not self.items:
            return np.zeros((len(places), DIMENSIONS), np.float32)
        vectors = self.fusion.vectors[places]
        vectors[places < 0] = 0
        return vectors

    def unseen(self, count: int | None = None) -> Mask:
        """Those of the first so many that are set aside. A deleted one may have lost its files."""
        kept = self.aside & (self._flags[self._rows] & TAKEN_DOWN == 0)
        kept[len(kept) if count is None else count :] = False
        return kept

    def unread_rows(self) -> Rows:
        """Of items with a part that could not be read."""
        unread = [
            place
            for modality in MODALITIES
            if (part := self._embeddings.get(modality))
            for place in np.flatnonzero(part.places < 0).tolist()
            if source_of(self.items[place], modality)
        ]
        return self._rows[unread]

    def read(
        self, embedding: Embedding, likes: Likes, random: np.random.Generator, say: Say
    ) -> None:
        self._embeddings = embedding.run(self.by_place(likes), self.aside, random)
        self.fusion = fusion = self.fuse(likes, random)
        if not fusion.projection:
            say("Skipped item2vec: items have no content, so ALS says which are alike.")
        elif not fusion.trained:
            say("Skipped training item2vec: too few items were liked together.")

    def fuse(self, likes: Likes, random: np.random.Generator, labels: bool = True) -> Fusion:
        """Without `labels`, it reads no category, author or attribute."""
        lengths = {name: part.vectors.shape[1] for name, part in self._embeddings.items()}
        if own := max((len(item.vector) // 4 for item in self.items), default=0):
            lengths[OWN_VECTOR] = own
        layout = self._with_labels(lengths) if labels else InputLayout(lengths)
        if not (lengths or layout.vocabulary):
            return Fusion(None, np.zeros((len(self.items), DIMENSIONS), np.float32))
        inputs = layout.inputs(self.items, self._embeddings)
        self.parts, readable = inputs.parts, np.diff(inputs.starts) > 0
        for part in inputs.parts.values():
            readable |= part.places >= 0
        likes = self.by_place(likes)
        pairs = visit_pairs(likes.where(readable[likes.rows]), self.aside, random)
        projection = train_item2vec(layout, inputs, pairs, random)
        return Fusion(projection, projection.project(inputs), bool(pairs))

    def _with_labels(self, lengths: dict[str, int]) -> InputLayout:
        quantiles, numbers = np.linspace(0, 1, _BANDS + 1)[1:-1], self._survey.numbers
        edges = {n: np.unique(np.quantile(v, quantiles)).tolist() for n, v in numbers.items()}
        layout = InputLayout(lengths, edges=edges)
        counts = Counter(word for item in self.items for word in layout.words(item))
        words = [word for word, count in counts.most_common(_VOCABULARY) if count > 1]
        return structs.replace(layout, vocabulary={word: at for at, word in enumerate(words)})
