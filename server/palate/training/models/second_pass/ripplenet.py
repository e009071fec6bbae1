"""RippleNet (Wang et al., CIKM 2018): a user's likes spread along the graph to the candidate."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from palate.training.models.material import Triples
from palate.training.models.second_pass.network import (
    ATTENDED,
    MASKED,
    GraphNetwork,
    Pool,
    edges_from,
    embedding,
)

_HOPS = 2


class RippleNet(GraphNetwork):
    """Each item has a few fixed paths. A user's ripple sets are those of the items they liked."""

    own_training = "joint"

    def __init__(
        self, items: int, triples: Triples, entities: int, dimensions: int = 32, paths: int = 4
    ) -> None:
        super().__init__(items, triples, entities, dimensions)
        self.ripples = _walk(self.triples, items, entities, paths)  # (items + 1, hops, paths, 3)
        ripples = torch.from_numpy(self.ripples).long()
        heads, relations, tails = ripples.clamp(min=0).unbind(3)
        # A key is a relation and a head, whose product many paths share.
        pairs, keys = (relations * (entities + 1) + heads).unique(return_inverse=True)
        self.pairs = nn.Buffer(pairs, persistent=False)
        self.keys = nn.Buffer(keys, persistent=False)
        self.tails = nn.Buffer(tails.where(ripples[..., 2] >= 0, entities), persistent=False)
        self.relations = nn.Parameter(torch.eye(dimensions).repeat(self.relation_count, 1, 1))
        self.own = embedding(items + 1, dimensions)
        self.pool = Pool(items, dimensions)
        self.update = nn.Linear(dimensions, dimensions, bias=False)
        nn.init.eye_(self.update.weight)

    def key_count(self) -> int:
        return len(self.pairs)

    def encode(self, keys: Tensor) -> Tensor:
        pairs, entities = self.pairs[keys], self.entities.num_embeddings
        return self._related(pairs // entities, pairs % entities)

    def forward(self, history: Tensor, rows: Tensor, features: Tensor | None = None) -> Tensor:
        return self.spread(history, rows)[0]

    def spread(self, history: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Logits, the candidates' last vectors, and each hop's attention to its triples."""
        latest = history[:, :ATTENDED]
        tails = self.tails[latest].transpose(1, 2).flatten(2)  # (requests, hops, triples)
        keys = self.encoded(self.keys[latest].transpose(1, 2).flatten(2)).unbind(1)
        absent = tails == self.entities.num_embeddings - 1
        masks = (absent * MASKED)[:, :, None].unbind(1)
        values = self.entities(tails).unbind(1)
        item, user = self.own(rows) + self.entities(rows), self.pool(history)[:, None]
        attention = []
        for key, value, mask in zip(keys, values, masks, strict=True):
            attention.append((item @ key.transpose(1, 2) + mask).softmax(2))
            response = attention[-1] @ value
            item, user = self.update(item + response), user + response
        return (item * user).sum(2) + self.bias(rows)[..., 0], item, attention

    def explained(self, history: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and what each path adds to the first: (requests, 1, hops, ATTENDED, paths)."""
        logits, item, attention = self.spread(history, rows)
        tails = self.tails[history[:, :ATTENDED]].transpose(1, 2)
        present = tails < self.entities.num_embeddings - 1
        support = (self.entities(tails) @ item[:, 0, None, None, :, None])[..., 0] * present
        shares = torch.stack([hop[:, 0] for hop in attention], 1).view_as(support)
        return logits, (shares * support)[:, None]

    def plausibility(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return (self.entities(tails) @ self._related(relations, heads)[..., None])[..., 0]

    def _related(self, relations: Tensor, heads: Tensor) -> Tensor:
        """Rh, by one product for each relation, which spares a copy of R for each head."""
        ordered, order = relations.sort()
        present, counts = ordered.unique_consecutive(return_counts=True)
        groups = self.entities(heads[order]).split(counts.tolist())
        matrices = self.relations[present].unbind()
        products = [group @ matrix for group, matrix in zip(groups, matrices, strict=True)]
        return functional.embedding(order.argsort(), torch.cat(products))


def _walk(triples: Triples, items: int, entities: int, paths: int) -> Triples:
    edge = edges_from(triples, entities)
    heads = np.append(np.arange(items), entities)[:, None]
    hops = [edge(heads, np.arange(paths))]
    random = np.random.default_rng(0)
    for _ in range(_HOPS - 1):
        last, turns = hops[-1], random.integers(1 << 30, size=(items + 1, paths))
        onward = edge(last[..., 2], turns)
        back = onward[..., 2:] == last[..., :1]
        hops.append(np.where(back, edge(last[..., 2], turns + 1), onward))
    return np.stack(hops, 1)
