"""Seven ways to score a triple. A higher score is more plausible.

Triples come in groups of one relation, so that its matrices are applied in one product.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from palate.config import GraphModel

_SLICES = 4  # of NTN's tensor


class TripleScorer(nn.Module):
    sharpness, margin = 4.0, 0.0  # a triple's log-odds are sharpness * (score + margin)
    rate = 0.01

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__()
        self.entities = _embedding(entities, dimensions)
        self.relations = _embedding(relations, dimensions)

    def vectors(self, entities: Tensor) -> Tensor:
        """Within the unit ball, or the loss would fall by inflating them."""
        return _limited(self.entities(entities))

    def forward(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """Numbers [groups, n], [groups] and [groups, m] to every pair's score, [groups, n, m]."""
        return self.score(self.vectors(heads), relations[:, None], self.vectors(tails))

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """Vectors [groups, n, d] and [groups, m, d], and numbers [groups, 1] between them."""
        raise NotImplementedError


class TransE(TripleScorer):
    """The relation moves the head to the tail."""

    sharpness, margin = 10.0, 0.7

    def projected(self, vectors: Tensor, relations: Tensor) -> Tensor:
        return vectors

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        moved = self.projected(heads, relations) + self.relations(relations)
        tails = self.projected(tails, relations)
        # Expanded, so that no [n, m, d] array is made.
        squared = _squares(moved) - 2 * moved @ tails.mT + _squares(tails).mT
        return -squared.clamp(min=1e-6).sqrt()


class TransH(TransE):
    """TransE on each relation's own hyperplane."""

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__(entities, relations, dimensions)
        self.normals = _embedding(relations, dimensions)

    def projected(self, vectors: Tensor, relations: Tensor) -> Tensor:
        normals = functional.normalize(self.normals(relations), dim=-1)
        return vectors - vectors @ normals.mT * normals


class TransR(TransE):
    """TransE in each relation's own space."""

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__(entities, relations, dimensions)
        self.matrices = nn.Parameter(torch.eye(dimensions).repeat(relations, 1, 1))

    def projected(self, vectors: Tensor, relations: Tensor) -> Tensor:
        return _limited(vectors @ self.matrices[relations[:, 0]])


class SME(TripleScorer):
    """Semantic matching energy, in its bilinear form. In the linear one, the relation has no say
    in which head suits which tail."""

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__(entities, relations, dimensions)
        self.head, self.tail, self.for_head, self.for_tail = (
            nn.Linear(dimensions, dimensions) for _ in range(4)
        )
        nn.init.ones_(self.for_head.bias)
        nn.init.ones_(self.for_tail.bias)

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        relation = _limited(self.relations(relations))
        left: Tensor = self.head(heads) * self.for_head(relation)
        right: Tensor = self.tail(tails) * self.for_tail(relation)
        return left @ right.mT


class NTN(TripleScorer):
    """The neural tensor network. A relation's vector gives its output weights and biases."""

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__(entities, relations, dimensions)
        self.tensors = nn.Parameter(torch.eye(dimensions).repeat(relations, _SLICES, 1, 1))
        self.linear = nn.Parameter(torch.randn(relations, 2, _SLICES, dimensions, 1) / dimensions)
        self.output, self.bias = nn.Linear(dimensions, _SLICES), nn.Linear(dimensions, _SLICES)
        nn.init.constant_(self.output.bias, 2 / _SLICES)

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        heads, tails, relation = heads[:, None], tails[:, None], self.relations(relations)
        for_head, for_tail = self.linear[relations[:, 0]].unbind(1)
        slices = heads @ self.tensors[relations[:, 0]] @ tails.mT
        slices = slices + (heads @ for_head + self.bias(relation).mT[..., None])
        slices = slices + (tails @ for_tail).mT
        weights: Tensor = self.output(relation).mT[..., None]
        return (weights * slices.tanh()).sum(1)


class MLP(TripleScorer):
    """One hidden layer over head, relation and tail, whose weights are kept in three parts."""

    sharpness, rate = 2.0, 0.03

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__(entities, relations, dimensions)
        self.head, self.relation, self.tail = (nn.Linear(dimensions, dimensions) for _ in range(3))
        self.output = nn.Linear(dimensions, 1)

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        left = self.head(heads) + self.relation(self.relations(relations))
        hidden = (left[:, :, None] + self.tail(tails)[:, None]).tanh_()
        scores: Tensor = self.output(hidden)
        return scores[..., 0]


class NAM(TripleScorer):
    """The neural association model. The loss applies its sigmoid, which changes no order."""

    def __init__(self, entities: int, relations: int, dimensions: int) -> None:
        super().__init__(entities, relations, dimensions)
        wide = 2 * dimensions
        self.layers = nn.Sequential(nn.Linear(wide, wide), nn.ReLU(), nn.Linear(wide, dimensions))

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        joined = torch.cat([heads, self.relations(relations).expand_as(heads)], -1)
        expected: Tensor = self.layers(joined)
        return expected @ tails.mT


SCORERS: dict[GraphModel, type[TripleScorer]] = {
    "transe": TransE,
    "transh": TransH,
    "transr": TransR,
    "sme": SME,
    "ntn": NTN,
    "mlp": MLP,
    "nam": NAM,
}


def _embedding(count: int, dimensions: int) -> nn.Embedding:
    weights = torch.randn(count, dimensions) * (0.5 / dimensions**0.5)
    return nn.Embedding(count, dimensions, _weight=weights)


def _squares(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(-1, keepdim=True)


def _limited(vectors: Tensor) -> Tensor:
    return vectors * _squares(vectors).clamp(min=1).rsqrt()
