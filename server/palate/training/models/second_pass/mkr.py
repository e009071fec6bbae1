"""MKR (Wang et al., WWW 2019): recommending and completing the graph share a cross unit."""

import torch
from torch import Tensor, nn

from palate.training.models.material import Triples
from palate.training.models.second_pass.network import GraphNetwork, Pool, embedding


class CrossCompress(nn.Module):
    """Compresses the outer product of an item and its entity, without forming it."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        # These start at 1, or the unit would multiply two small vectors and pass nothing on.
        self.of_entity, self.of_item = nn.Linear(dimensions, 2), nn.Linear(dimensions, 2)
        nn.init.ones_(self.of_entity.bias)
        nn.init.ones_(self.of_item.bias)
        self.biases = nn.Parameter(torch.zeros(2, dimensions))

    def forward(self, item: Tensor, entity: Tensor) -> Tensor:
        """(rows, 2, dimensions): the new item, then the new entity."""
        of_entity, of_item = self.of_entity(entity)[..., None], self.of_item(item)[..., None]
        return item[:, None] * of_entity + entity[:, None] * of_item + self.biases


class MKR(GraphNetwork):
    own_training = "alternate"

    def __init__(self, items: int, triples: Triples, entities: int, dimensions: int = 32) -> None:
        super().__init__(items, triples, entities, dimensions)
        self.triples = self.triples[self.triples[:, 0] < items]
        self.own = embedding(items + 1, dimensions)
        self.cross = CrossCompress(dimensions)
        self.pool = Pool(items, dimensions)
        self.user = nn.Sequential(
            nn.Linear(dimensions, 2 * dimensions), nn.ReLU(), nn.Linear(2 * dimensions, dimensions)
        )
        self.relations = embedding(self.relation_count, dimensions)
        self.predicted_tail = nn.Sequential(nn.Linear(2 * dimensions, dimensions), nn.Tanh())
        self.tail = nn.Linear(dimensions, dimensions)

    def encode(self, keys: Tensor) -> Tensor:
        return self.cross(self.own(keys), self.entities(keys))[:, 0]

    def forward(self, history: Tensor, rows: Tensor, features: Tensor | None = None) -> Tensor:
        pooled = self.pool(history)
        user = pooled + self.user(pooled)
        return (self.encoded(rows) @ user[..., None] + self.bias(rows))[..., 0]

    def plausibility(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        head = self.cross(self.own(heads), self.entities(heads))[:, 1]
        predicted = self.predicted_tail(torch.cat([head, self.relations(relations)], 1))
        return (self.tail(self.entities(tails)) @ predicted[..., None])[..., 0]
