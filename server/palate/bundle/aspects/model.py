"""Runs DEAML: what a user cares about in reviews, against what an item does well."""

from pathlib import Path

import numpy as np
from msgspec import json

from palate._ext.aspects import INTERESTS, Picker
from palate._ext.tables import DIMENSIONS
from palate.bundle.aspects.words import Finder, Tree, words_of
from palate.bundle.spaces import ITEMS_FILE, MODEL_FILE
from palate.onnx_models import open_model
from palate.records import Floats, Rows, Table
from palate.storage.reviews import reviews_in

TREE_FILE = "tree.json"
TRAITS_FILE = "traits.npy"  # what the user's side reads of each item, then zeros for any other
KEYS_FILE = "keys.npy"  # the items' keys in order, over their rows
PRAISES_FILE = "praises.npy"
STARTS_FILE = "starts.npy"
_NAMED = 3


class Aspects:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        def mapped(name: str) -> Table:
            return np.asarray(np.load(folder / name, "r"))

        self.items, self._traits = mapped(ITEMS_FILE), mapped(TRAITS_FILE)
        self._keys, self._rows = mapped(KEYS_FILE)
        self.tree = tree = json.decode((folder / TREE_FILE).read_bytes(), type=Tree)
        self._finder, self._model = Finder(tree.spellings), open_model(folder / MODEL_FILE, 1)
        self._picker = Picker(tree.names, tree.ends, mapped(STARTS_FILE), mapped(PRAISES_FILE))

    def user(self, reviews: bytes, liked: Rows, interests: Table) -> Floats:
        """The user's vector, or zeros. It fills `interests` with what `features` will need."""
        return self.rater(reviews, liked, interests)[0]

    def rater(self, reviews: bytes, liked: Rows, interests: Table) -> tuple[Floats, float]:
        """The same, and what to add to its product with an item's to predict a rating."""
        written, unknown = reviews_in(reviews), len(self.items)
        # Each list ends with an unknown item, so that none is empty.
        keys = np.array([*(review.item for review in written), 0])
        places = np.minimum(self._keys.searchsorted(keys), unknown - 1)
        reviewed = np.where(self._keys[places] == keys, self._rows[places], unknown)
        liked_traits = self._traits[np.append(np.minimum(liked, unknown), unknown)]
        if not (written or liked_traits.any()):
            return np.zeros(DIMENSIONS, np.float32), np.nan
        named = np.zeros(len(self.tree.names), np.float32)
        for review in written:
            named[[node for node, _, _ in self._finder.find(words_of(review.text.lower()))]] += 1
        ratings = [review.rating if review.rating > 0 else 0 for review in written]
        inputs = {
            "named": named[None],
            "reviews": np.array([[len(written)]], np.float32),
            "ratings": np.array([[*ratings, 0]], np.float32),
            "reviewed": self._traits[reviewed][None],
            "liked": liked_traits[None],
        }
        (vector,), (by_node,), (bias,) = self._model.run(None, inputs)
        interests[: len(by_node)] = INTERESTS[:-1].searchsorted(by_node)
        return vector, float(bias)

    def features(self, learned: bytes, rows: Rows) -> list[list[str]]:
        """For each row, those to name to the user whose Profile.learned this is."""
        return self._picker.pick(learned, rows, _NAMED)
