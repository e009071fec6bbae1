"""Fits the candidate sources that every bundle has, into the bundle and the catalogue's columns."""

import numpy as np

from palate.bundle.bundle import Bundle
from palate.records import Floats, Rows
from palate.state.columns import INDEXED, LENT
from palate.state.profiles import IMPRESSION_CODE
from palate.training.audiences import Audiences
from palate.training.collaborative import fit_collaborative
from palate.training.content import Content
from palate.training.corpus import Corpus
from palate.training.cues import Cues
from palate.training.histories import Likes
from palate.training.index import build_index, cache_neighbours, taste_radius


class Sources:
    def __init__(self, corpus: Corpus, content: Content, random: np.random.Generator) -> None:
        self._corpus, self._content, self._random = corpus, content, random
        self._audiences = Audiences(corpus.dataset.users, corpus.histories)
        self._cues = Cues(corpus)

    def fit(self, bundle: Bundle, likes: Likes) -> Floats:
        """Those that learn from likes. Returns the items' ALS factors."""
        corpus, columns = self._corpus, self._corpus.columns
        shown = corpus.events["action"] == IMPRESSION_CODE
        self._audiences.describe_items(columns, likes)
        bundle.groups = self._audiences.best_items(
            columns, likes, corpus.events[shown], corpus.rows[shown]
        )
        self._cues.fit(bundle, likes)
        return fit_collaborative(bundle, columns, likes)

    def index(self, bundle: Bundle, factors: Floats, rows: Rows, likes: Likes) -> None:
        """An item with no content is placed by ALS: near those that the same users like."""
        corpus, columns = self._corpus, self._corpus.columns
        vectors = self._content.by_row(corpus.all_rows())
        bare = np.flatnonzero(~vectors.any(axis=1))
        lent = factors[bare]
        vectors[bare] = lent / np.linalg.norm(lent, axis=1, keepdims=True).clip(1e-12)
        corpus.catalogue.set_content(corpus.all_rows(), vectors)
        rows = rows[np.any(vectors, axis=1)[rows]]
        flags = columns.listings["flags"]
        flags &= ~np.uint32(INDEXED)
        flags[rows] |= INDEXED
        flags[bare] |= LENT
        # Any later upsert of these then counts as a change, and has them read again.
        columns.listings["digest"][self._content.unread_rows()] = 0
        bundle.index = build_index(vectors, rows, self._random)
        bundle.facts.taste_radius = taste_radius(vectors, likes, self._random)
        columns.neighbours[: columns.count] = 0
        cache_neighbours(columns, bundle.index, np.unique(corpus.likes.rows))
