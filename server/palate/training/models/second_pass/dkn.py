"""DKN (Wang et al., WWW 2018): titles read with their entities, and attention over past titles."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from palate.training.models.material import Triples
from palate.training.models.second_pass.entity_linking import Linker, words_of
from palate.training.models.second_pass.network import (
    ATTENDED,
    MASKED,
    GraphNetwork,
    edges_from,
    embedding,
)

_WORDS = 10
_VOCABULARY = 30_000
_NEIGHBOURS = 16
_WINDOWS = (1, 2)


class DKN(GraphNetwork):
    """Before a title's words comes the item itself, with its own entity."""

    own_training = "successive"
    rate = 0.005

    def __init__(
        self, titles: Sequence[str], triples: Triples, names: Sequence[str], dimensions: int = 32
    ) -> None:
        items, none = len(titles), len(names)
        super().__init__(items, triples, none, dimensions)
        words, linked = _read(titles, Linker(names, items))
        edge = edges_from(self.triples, none)
        neighbours = torch.from_numpy(edge(np.arange(none + 1)[:, None], np.arange(_NEIGHBOURS)))
        tails = neighbours[..., 2]
        self.words = nn.Buffer(words, persistent=False)
        self.linked = nn.Buffer(linked.where(linked >= 0, none), persistent=False)
        self.neighbours = nn.Buffer(tails.where(tails >= 0, none), persistent=False)
        self.word_vectors = embedding(int(words.max()) + 1, dimensions)
        self.own = embedding(items + 1, dimensions, 0)
        self.to_entity, self.to_context = (nn.Linear(dimensions, dimensions) for _ in range(2))
        self.filters = nn.ModuleList(
            nn.Linear(3 * dimensions * window, dimensions // len(_WINDOWS)) for window in _WINDOWS
        )
        self.query = nn.Linear(dimensions, dimensions)
        self.nobody = nn.Parameter(torch.zeros(dimensions))
        self.judge = nn.Sequential(
            nn.Linear(3 * dimensions, dimensions), nn.ReLU(), nn.Linear(dimensions, 1)
        )
        self.relations = embedding(self.relation_count, dimensions)

    def encode(self, keys: Tensor) -> Tensor:
        """KCNN: filters slide over three aligned channels, and each keeps its best match."""
        entities, places = self.linked[keys].unique(return_inverse=True)
        context = functional.embedding_bag(self.neighbours[entities], self.entities.weight)
        known = torch.cat([self.to_entity(self.entities(entities)), self.to_context(context)], 1)
        known = known.tanh() * (entities < self.entities.num_embeddings - 1)[:, None]
        own = self.own(keys)
        words = torch.cat([own[:, None], self.word_vectors(self.words[keys])], 1)
        channels = torch.cat([words, functional.embedding(places, known)], 2)
        matches = []
        for window, filters in zip(_WINDOWS, self.filters, strict=True):
            spans = channels.shape[1] - window + 1
            shifted = [channels[:, shift : shift + spans] for shift in range(window)]
            matches.append(filters(torch.cat(shifted, 2)).max(1).values.relu())
        return torch.cat(matches, 1) + own

    def forward(self, history: Tensor, rows: Tensor, features: Tensor | None = None) -> Tensor:
        history = history[:, :ATTENDED]
        titles = self.encoded(torch.cat([history, rows], 1))
        liked, item = titles.split([history.shape[1], rows.shape[1]], 1)
        absent = history == self.items
        liked = torch.where(absent[..., None], self.nobody, liked)
        affinity = self.query(item) @ liked.transpose(1, 2) + (absent * MASKED)[:, None]
        user = affinity.softmax(2) @ liked
        judged = self.judge(torch.cat([user, item, user * item], 2)) + self.bias(rows)
        return (user * item).sum(2) + judged[..., 0]

    def plausibility(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """TransE's."""
        moved = self.entities(heads) + self.relations(relations)
        return -(moved[:, None] - self.entities(tails)).square().sum(2)


def _read(titles: Sequence[str], linker: Linker) -> tuple[Tensor, Tensor]:
    """Each title's words, with 0 for padding or a word of one title only, and its entities."""
    split = [words_of(title)[:_WORDS] for title in titles]
    common = Counter(word for words in split for word in set(words))
    ranked = sorted((word for word in common if common[word] > 1), key=lambda w: (-common[w], w))
    numbers = {word: number for number, word in enumerate(ranked[:_VOCABULARY], 1)}
    length = max(1, *map(len, split))
    words = np.zeros((len(titles) + 1, length), np.int64)
    linked = np.full((len(titles) + 1, length + 1), -1, np.int64)
    for row, title in enumerate(split):
        words[row, : len(title)] = [numbers.get(word, 0) for word in title]
        linked[row, : len(title) + 1] = [row, *linker.link(title)]
    return torch.from_numpy(words), torch.from_numpy(linked)
