"""item2vec's linear net: from an item's embeddings, own vector and labels to its content vector."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate._ext.tables import DIMENSIONS
from palate.bundle.schema import number_in
from palate.records import Floats, Halves, Item, Rows

OWN_VECTOR = "vector"
_BLOCK = 2048  # items; each of their tokens takes a vector


class Part(NamedTuple):
    """One dense input of some items. Most posts lack most parts, so none is stored as zeros."""

    vectors: Halves  # of unit length
    places: Rows  # for each item, its vector or -1

    @staticmethod
    def of(vectors: Sequence[Halves | None], length: int) -> "Part":
        present = np.array([vector is not None for vector in vectors])
        stacked = np.array([v for v in vectors if v is not None], np.float16).reshape(-1, length)
        return Part(stacked, np.where(present, present.cumsum() - 1, -1).astype(np.int32))

    @staticmethod
    def whole(vectors: Floats) -> "Part":
        places = np.where(vectors.any(axis=1), np.arange(len(vectors)), -1)
        return Part(vectors.astype(np.float16), places.astype(np.int32))

    def centred(self, items: Any, mean: Floats | np.float32) -> tuple[NDArray[np.intp], Floats]:
        """Which of some items have the part, and their vectors without what all have in common."""
        places = self.places[items]
        having = np.flatnonzero(places >= 0)
        return having, self.vectors[places[having]].astype(np.float32) - mean


class Inputs(NamedTuple):
    parts: dict[str, Part]
    tokens: NDArray[np.int32]  # every item's tokens, end to end
    starts: NDArray[np.int64]


class InputLayout(Struct, frozen=True):
    lengths: dict[str, int] = {}  # of the modalities that are read, and of OWN_VECTOR
    vocabulary: dict[str, int] = {}
    edges: dict[str, list[float]] = {}  # numeric attributes are read in bands

    def spans(self) -> Iterator[tuple[str, slice]]:
        """Where each part lies when they are concatenated."""
        start = 0
        for name, length in self.lengths.items():
            yield name, slice(start, start := start + length)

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

    def inputs(self, items: Sequence[Item], embeddings: Mapping[str, Part]) -> Inputs:
        parts = {
            name: _own_vectors(items, length) if name == OWN_VECTOR else embeddings[name]
            for name, length in self.lengths.items()
        }
        tokens: list[int] = []
        starts = [0]
        for item in items:
            tokens += (self.vocabulary[w] for w in self.words(item) if w in self.vocabulary)
            starts.append(len(tokens))
        return Inputs(parts, np.array(tokens, np.int32), np.array(starts))


@dataclass(frozen=True)
class Projection:
    layout: InputLayout
    mean: Floats
    dense_weights: Floats
    token_weights: Floats
    centre: Floats  # of the net's outputs, so that unrelated items have a cosine near 0

    def project(self, inputs: Inputs) -> Floats:
        """Unit vectors, and zero for an item with nothing to read."""
        vectors = np.zeros((len(inputs.starts) - 1, DIMENSIONS), np.float32)
        for first in range(0, len(vectors), _BLOCK):
            block = vectors[items := slice(first, first + _BLOCK)]
            for name, span in self.layout.spans():
                having, centred = inputs.parts[name].centred(items, self.mean[span])
                block[having] += centred @ self.dense_weights[span]
            starts = inputs.starts[first : first + _BLOCK + 1]
            counts = np.diff(starts)
            if len(having := np.flatnonzero(counts)):
                weights = self.token_weights[inputs.tokens[starts[0] : starts[-1]]]
                sums = np.add.reduceat(weights, starts[having] - starts[0])
                block[having] += sums / np.sqrt(counts[having, None])
            block[:] = unit(block)
            block[:] = unit(block - self.centre * block.any(axis=1, keepdims=True))
        return vectors


def unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 1e-6)


def _own_vectors(items: Sequence[Item], length: int) -> Part:
    having = [place for place, item in enumerate(items) if len(item.vector) == 4 * length]
    part = Part(np.zeros((len(having), length), np.float16), np.full(len(items), -1, np.int32))
    for start in range(0, len(having), _BLOCK):
        block = having[start : start + _BLOCK]
        own = np.frombuffer(b"".join(items[place].vector for place in block), "<f4")
        # In doubles, since the square of a finite float need not be one.
        wide = own.reshape(len(block), -1).astype(np.float64)
        lengths = np.linalg.norm(wide, axis=1, keepdims=True)
        part.vectors[start : start + _BLOCK] = wide / lengths.clip(1e-300)
        part.places[block] = np.where(lengths[:, 0] > 0, start + np.arange(len(block)), -1)
    return part
