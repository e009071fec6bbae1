"""What the second-pass models have in common."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from palate.bundle.second_pass import HISTORY
from palate.training.models.material import Triples

MASKED = -1e4
ATTENDED = 30  # of the latest likes, since attention costs far more than a mean


class Network(nn.Module):
    """Scores `rows` (requests, candidates) for `history` (requests, HISTORY), latest first.

    Row `items` stands for padding and for any unknown item.
    """

    def __init__(self, items: int) -> None:
        super().__init__()
        self.items = items

    def forward(self, history: Tensor, rows: Tensor, features: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def precompute(self) -> None:
        """Ends training: works out once whatever depends on no request."""


class GraphNetwork(Network):
    """Learns from likes and from a graph whose first entities are the items."""

    own_training: str
    graph_weight = 0.1  # in joint training
    rate = 0.01

    def __init__(self, items: int, triples: Triples, entities: int, dimensions: int) -> None:
        super().__init__(items)
        self.relation_count = 2 * (int(triples[:, 1].max(initial=0)) + 1)
        self.triples = both_ways(triples)
        self.entities = embedding(entities + 1, dimensions)  # the last stands for none
        self.bias = embedding(items + 1, 1, 0)
        self.table: Tensor | None = None

    def encode(self, keys: Tensor) -> Tensor:
        """The costly vector of each key, which is an item unless the model says otherwise."""
        raise NotImplementedError

    def plausibility(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """Logits for `tails` (triples, choices)."""
        raise NotImplementedError

    def key_count(self) -> int:
        return self.items + 1

    def encoded(self, keys: Tensor) -> Tensor:
        if self.table is not None:
            return functional.embedding(keys, self.table)
        distinct, places = keys.unique(return_inverse=True)
        return functional.embedding(places, self.encode(distinct))

    def precompute(self) -> None:
        with torch.no_grad():
            parts = torch.arange(self.key_count()).split(8192)
            self.table = torch.cat([self.encode(keys) for keys in parts])

    def graph_loss(self, triples: Tensor) -> Tensor:
        """A true tail against a corrupted one, without which the loss only inflates vectors."""
        heads, relations, tails = triples.T
        corrupted = torch.randint_like(tails, self.entities.num_embeddings - 1)
        logits = self.plausibility(heads, relations, torch.stack([tails, corrupted], 1))
        return functional.softplus(logits[:, 1] - logits[:, 0]).mean()

    def freeze_entities(self, vectors: NDArray[np.float32]) -> None:
        self.entities.requires_grad_(False).weight.zero_()
        scaled = vectors / max(np.linalg.norm(vectors, axis=1).mean(), 1e-9)
        self.entities.weight[:-1] = torch.from_numpy(scaled)


class Pool(nn.Module):
    """A weighted mean of the liked items' vectors, which learns how fast a like fades."""

    def __init__(self, items: int, dimensions: int) -> None:
        super().__init__()
        self.items = items
        self.vectors = embedding(items + 1, dimensions)
        self.recency = nn.Parameter(-torch.arange(1.0, HISTORY + 1).log() / 2)

    def forward(self, history: Tensor) -> Tensor:
        """With no likes, the padding's own vector."""
        shares = self.recency.expand_as(history).masked_fill(history == self.items, MASKED)
        return (shares.softmax(1)[:, None] @ self.vectors(history))[:, 0]


def embedding(count: int, dimensions: int, spread: float = 0.1) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.randn(count, dimensions) * spread, freeze=False)


def both_ways(triples: Triples) -> Triples:
    """Each triple under relation 2r, and its inverse under 2r + 1."""
    forward = triples * np.array([1, 2, 1], np.int32)
    return np.concatenate([forward, forward[:, ::-1] + np.array([0, 1, 0], np.int32)])


def edges_from(
    triples: Triples, entities: int
) -> Callable[[NDArray[np.integer], NDArray[np.integer]], Triples]:
    """Gives a function of heads and turns: each head's edge at that turn, or -1s if it has none.

    The edges are shuffled, with dead ends last, and turns wrap around.
    """
    degrees = np.bincount(triples[:, 0], minlength=entities + 1)
    shuffle = np.random.default_rng(0).random(len(triples))
    order = np.lexsort((shuffle, degrees[triples[:, 2]] < 3, triples[:, 0]))
    edges = np.append(triples[order], np.full((1, 3), -1, np.int32), axis=0)
    starts = np.where(degrees > 0, np.cumsum(degrees) - degrees, -1)
    return lambda heads, turns: edges[starts[heads] + turns % np.maximum(degrees[heads], 1)]
