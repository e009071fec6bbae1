"""DEAML (Gao et al., AAAI 2019), with each side computed from its reviews rather than stored."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from palate._ext.tables import DIMENSIONS
from palate.training.models.aspects.tree import VIEWS, Hierarchy

EXPLICIT, FREE, TOPICS = 16, 4, 16  # factors in each view; and what an item's reviews are about
# What a user's side reads of an item: whether it is known, its bias, its topics, its free factors.
TRAITS = (1, 1, TOPICS, VIEWS * FREE)
ITEM_SHRINKAGE, USER_SHRINKAGE = 8.0, 4.0  # ratings
_CONTEXT, _ATTENTION, _RATING_FACTS = 16, 8, 6
# Ratings are noisy and mentions are many, so mentions must do most to shape the explicit factors.
_EXPLICIT_IN_RATINGS = 0.15
_FREE_PACE = 0.2


class Encoded(NamedTuple):
    factors: Tensor  # (rows, VIEWS, EXPLICIT + FREE)
    bias: Tensor
    by_node: Tensor  # a user's interest, or an item's quality
    penalty: Tensor
    attention: Tensor = torch.zeros(0)  # a user's, over the views


def _rating_facts(sums: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """Some statistics and a first bias, from the sums of `rating_terms`."""
    count, means = sums[:, :1], sums[:, 1:] / (sums[:, :1] + shrinkage)
    sureness = count / (count + shrinkage)
    return torch.cat([means, sureness, means[:, :1] * sureness], 1), means[:, 0]


def rating_terms(ratings: Tensor, expected: Tensor, mean: float) -> Tensor:
    """A rating of 0 is absent."""
    surprise = ratings - expected
    terms = torch.ones_like(ratings), surprise, surprise.abs() - 0.6, ratings - mean, ratings > 4.5
    return torch.stack([term.float() for term in terms], -1) * (ratings > 0)[..., None]


class Side(nn.Module):
    """Propagates one side's interest or quality up the tree, and gives each view's factors."""

    def __init__(
        self, hierarchy: Hierarchy, usual: Tensor, facts: int, prior: float, topics: int = 0
    ) -> None:
        """`usual` is each node's count in an average review."""
        super().__init__()
        ends, views = hierarchy.tree.ends, torch.from_numpy(hierarchy.views)
        # The first node is always among them, as ONNX mishandles empty products.
        inner = [node for node, end in enumerate(ends) if end > node + 1 or not node]
        pairs = torch.tensor([(n, lower) for n in inner for lower in range(n, ends[n])])
        leaves = torch.tensor([node not in inner for node in range(len(ends))])
        in_view = (views[:, None] == torch.arange(VIEWS)).repeat_interleave(EXPLICIT, 1).float()
        self.pairs, self.inner, self.prior = pairs, torch.tensor(inner), prior
        self.facts = facts + 1
        self.leaves, self.below = nn.Buffer(leaves.float()), nn.Buffer(pairs[:, 1])
        self.above, self.usual = nn.Buffer((pairs[:, :1] == self.inner).float()), nn.Buffer(usual)
        self.reads = nn.Buffer(torch.cat([in_view, in_view[self.inner]]))
        self.writes = nn.Buffer(in_view)
        self.nodes = nn.Parameter(0.1 * torch.randn(len(ends), _CONTEXT))
        self.context = nn.Linear(facts + 1 + topics, _CONTEXT)
        self.query, self.key = nn.Linear(_CONTEXT, _ATTENTION), nn.Linear(2 * _CONTEXT, _ATTENTION)
        self.reader = nn.Parameter(0.03 * torch.randn(self.reads.shape))
        self.from_context = nn.Linear(_CONTEXT, VIEWS * EXPLICIT)
        # It reads no features. They would tell which item this is, and then the mean of its other
        # ratings would give away the one that is left out.
        self.from_facts = nn.Sequential(
            nn.Linear(facts + 1, _CONTEXT), nn.Tanh(), nn.Linear(_CONTEXT, VIEWS * FREE + 1)
        )
        self.writer = nn.Parameter(0.03 * torch.randn(in_view.shape))
        # By node: how many reviews the factors' guess is worth, and how far a rate carries over.
        self.log_prior = nn.Parameter(torch.zeros(len(ends)))
        self.power = nn.Parameter(torch.zeros(len(ends)))
        self.offset = nn.Parameter(torch.zeros(len(ends)))
        with torch.no_grad():
            for weights in (*self.from_context.parameters(), *self.from_facts[-1].parameters()):
                weights.mul_(0.2)

    def forward(
        self, levels: Tensor, counts: Tensor, reviews: Tensor, facts: Tensor, free: Tensor
    ) -> tuple[Encoded, Tensor]:
        """Also gives the context. By node, it gives the odds of a further mention over the usual.

        `levels` are 0 where nothing was said, which then takes no weight.
        """
        spread = torch.rsqrt((levels != 0).sum(1, keepdim=True) + 4.0)
        # The more someone writes, the less one mention says.
        length = (counts.sum(1, keepdim=True) + 2) / self.usual.sum()
        facts = torch.cat([torch.log((length + 1) / (reviews + 1)), facts], 1)
        context = torch.tanh(self.context(facts) + levels @ self.nodes * spread)
        keys = torch.tanh(self.key(self.nodes[self.pairs].flatten(1)))
        lower = levels.gather(1, self.below.expand(len(levels), -1))
        weights = torch.exp(torch.tanh(self.query(context)) @ keys.T) * lower.sign().abs()
        upper = (weights * lower) @ self.above / (weights @ self.above + 1e-6)
        propagated = torch.cat([levels * self.leaves, upper], 1)
        explicit = propagated @ (self.reader * self.reads) * spread + self.from_context(context)
        guess = torch.exp((explicit @ (self.writer * self.writes).T).clamp(-8, 8))
        prior = self.prior * self.log_prior.exp()
        lift = torch.log((counts / self.usual + prior * guess) / (reviews + prior))
        lift = torch.exp(lift * (1 + self.power) + self.offset)
        own = self.from_facts(facts[:, : self.facts])
        parts = _EXPLICIT_IN_RATINGS * explicit, free + own[:, 1:]
        factors = torch.cat([part.reshape(len(part), VIEWS, -1) for part in parts], 2)
        return Encoded(factors, own[:, 0], lift, free.square().sum(1)), context


class UserSide(nn.Module):
    def __init__(self, hierarchy: Hierarchy, usual: Tensor, mean: float) -> None:
        super().__init__()
        self.credit = nn.Buffer(torch.from_numpy(hierarchy.credit))
        self.views = nn.Buffer(torch.eye(VIEWS)[:, hierarchy.views])
        self.side, self.mean = Side(hierarchy, usual, _RATING_FACTS + 1, 30, TOPICS), mean
        self.free = nn.Linear(2 * VIEWS * FREE, VIEWS * FREE)
        self.attention = nn.Linear(_CONTEXT, VIEWS)

    def forward(
        self, named: Tensor, reviews: Tensor, ratings: Tensor, reviewed: Tensor, liked: Tensor
    ) -> Encoded:
        """How many of so many reviews named each feature, their ratings, and items' traits."""
        _, biases, _, reviewed_free = reviewed.split(list(TRAITS), -1)
        terms = rating_terms(ratings, self.mean + biases[..., 0], self.mean)
        facts, bias = _rating_facts(terms.sum(1), USER_SHRINKAGE)
        likes, _, topics, liked_free = liked.sum(1).split(list(TRAITS), -1)
        facts = torch.cat([facts, reviews / (reviews + 8), topics / (likes + 1)], 1)
        counts = named @ self.credit
        interest = (1 + 4 * torch.tanh(counts / 2)) / 5 * (counts > 0)
        leaning = (terms[..., 1:2] * reviewed_free).sum(1) * torch.rsqrt(reviews + 1)
        free = _FREE_PACE * self.free(torch.cat([leaning, liked_free * torch.rsqrt(likes + 1)], 1))
        own, context = self.side(interest, counts, reviews, facts, free)
        attention = self.attention(context).softmax(1)
        by_node = VIEWS * (attention @ self.views) * own.by_node
        return own._replace(bias=self.mean + bias + own.bias, by_node=by_node, attention=attention)


class ItemSide(nn.Module):
    def __init__(self, hierarchy: Hierarchy, usual: Tensor, items: int) -> None:
        super().__init__()
        self.credit = nn.Buffer(torch.from_numpy(hierarchy.credit))
        self.side = Side(hierarchy, usual, _RATING_FACTS + 2, 8)
        self.free = nn.Embedding(items + 1, VIEWS * FREE, padding_idx=items)
        with torch.no_grad():
            self.free.weight *= 0.05

    def forward(
        self, rows: Tensor, named: Tensor, mood: Tensor, reviews: Tensor, terms: Tensor
    ) -> Encoded:
        facts, bias = _rating_facts(terms, ITEM_SHRINKAGE)
        cheer = mood.sum(1, keepdim=True) / (named.sum(1, keepdim=True) + 8)
        facts = torch.cat([facts, 2 * cheer, torch.log1p(reviews) / 4], 1)
        named, mood = named @ self.credit, mood @ self.credit
        # A sigmoid of the summed sentiment, moved so that silence lies between the signs.
        quality = torch.tanh(mood / 2) + 0.2 * named.sign()
        own, _ = self.side(quality, named, reviews, facts, _FREE_PACE * self.free(rows))
        return own._replace(bias=bias + own.bias, by_node=own.by_node * self.side.usual)


def ratings_by_view(users: Encoded, items: Encoded) -> Tensor:
    return (users.factors * items.factors).sum(2) + (users.bias + items.bias)[:, None]


def as_vectors(factors: Tensor, last: Tensor) -> Tensor:
    flat = torch.cat([factors.flatten(1), last[:, None]], 1)
    return nn.functional.pad(flat, (0, DIMENSIONS - VIEWS * (EXPLICIT + FREE) - 1))


class Served(nn.Module):
    """The user's vector, whose product with an item's is the rating less the user's bias."""

    def __init__(self, users: UserSide) -> None:
        super().__init__()
        self.users = users

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        users = self.users(*inputs)
        weighted = users.factors * users.attention[..., None]
        return as_vectors(weighted, torch.ones_like(users.bias)), users.by_node, users.bias
