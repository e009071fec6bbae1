"""What the optional models learn from."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.progress import Say
from palate.records import Item, Review, Triple
from palate.training.histories import Likes

Triples = NDArray[np.int32]  # rows of head, relation and tail


class Graph(NamedTuple):
    """The first entities are the material's items, in order."""

    triples: Triples  # distinct
    entities: list[str]
    relations: list[str]
    implied: bool  # by authors, categories and attributes, since none was imported
    private: frozenset[str] = frozenset()  # the names of entities that are people or other items


class Material(NamedTuple):
    items: list[Item]  # by row: the most popular ones. A model knows no later row
    likes: Likes  # of those items, less the held-out ones
    graph: Callable[[], Graph]  # built on first use
    seconds: float  # the longest that one model may train
    say: Say
    reviews: Sequence[Review] = ()  # oldest first, less those behind the held-out likes
    reviews_by_user: Collection[list[Review]] = ()  # with those, for after the ranker is fitted
    triples: Collection[Triple] = ()  # as imported, whether or not they name items
