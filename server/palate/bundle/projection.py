"""item2vec's linear net: from an item's text, labels and own vector to its content vector."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate._ext.tables import DIMENSIONS
from palate.bundle.schema import number_in
from palate.records import Floats, Item

Halves = NDArray[np.float16]
_BLOCK = 16_384


class Inputs(NamedTuple):
    """The net's inputs for some items. Absent parts are zero."""

    dense: Halves  # the text embedding, then the item's own vector, each of unit length
    tokens: NDArray[np.int32]  # every item's tokens, end to end
    starts: NDArray[np.int64]


class InputLayout(Struct, frozen=True):
    encoder: str = ""  # the text encoder's fingerprint; empty when text is not read
    text_length: int = 0
    vector_length: int = 0
    vocabulary: dict[str, int] = {}
    edges: dict[str, list[float]] = {}  # numeric attributes are read in bands

    def words(self, item: Item) -> Iterator[str]:
        for category in item.categories:
            yield f"category:{category}"
        if item.author_id:
            yield f"author:{item.author_id}"
        for name, value in item.attributes.items():
            if name not in self.edges:
                yield f"is:{name}={value}"
            elif not isnan(number := number_in(value)):
                yield f"band:{name}={bisect_right(self.edges[name], number)}"

    def inputs(self, items: Sequence[Item], embeddings: Halves) -> Inputs:
        dense = np.zeros((len(items), self.text_length + self.vector_length), np.float16)
        dense[:, : self.text_length] = embeddings
        size = 4 * self.vector_length
        having = [place for place, item in enumerate(items) if size and len(item.vector) == size]
        for start in range(0, len(having), _BLOCK):
            block = having[start : start + _BLOCK]
            own = np.frombuffer(b"".join(items[place].vector for place in block), "<f4")
            # In doubles, since the square of a finite float need not be one.
            wide = own.reshape(len(block), -1).astype(np.float64)
            lengths = np.linalg.norm(wide, axis=1, keepdims=True).clip(1e-300)
            dense[block, self.text_length :] = wide / lengths
        tokens: list[int] = []
        starts = [0]
        for item in items:
            tokens += (self.vocabulary[w] for w in self.words(item) if w in self.vocabulary)
            starts.append(len(tokens))
        return Inputs(dense, np.array(tokens, np.int32), np.array(starts))

    def centred(self, dense: Halves, mean: Floats) -> Floats:
        """Embeddings share a large common part, which would make everything look alike."""
        values = dense.astype(np.float32)
        for part in (slice(self.text_length), slice(self.text_length, None)):
            values[:, part] -= mean[part] * values[:, part].any(axis=1, keepdims=True)
        return values


@dataclass(frozen=True)
class Projection:
    layout: InputLayout
    mean: Floats
    dense_weights: Floats
    token_weights: Floats

    def project(self, inputs: Inputs) -> Floats:
        """Unit vectors, and zero for an item with nothing to read."""
        vectors = np.empty((len(inputs.dense), DIMENSIONS), np.float32)
        for first in range(0, len(vectors), _BLOCK):
            dense = self.layout.centred(inputs.dense[first : first + _BLOCK], self.mean)
            block = dense @ self.dense_weights
            starts = inputs.starts[first : first + _BLOCK + 1]
            counts = np.diff(starts)
            if len(having := np.flatnonzero(counts)):
                weights = self.token_weights[inputs.tokens[starts[0] : starts[-1]]]
                sums = np.add.reduceat(weights, starts[having] - starts[0])
                block[having] += sums / np.sqrt(counts[having, None])
            lengths = np.linalg.norm(block, axis=1, keepdims=True)
            vectors[first : first + _BLOCK] = block / np.where(lengths > 1e-6, lengths, np.inf)
        return vectors
