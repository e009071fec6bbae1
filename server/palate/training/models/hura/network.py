"""HURA (Wu et al., WSDM 2019): attention over a query's words, then over a user's queries."""

import torch
from torch import Tensor, nn

from palate.bundle.inference import PADDING

_WIDTH = 48
_DROPOUT = 0.2


class Level(nn.Module):
    """A convolution over neighbours, pooled by attention."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(_WIDTH, _WIDTH, 3, padding=1)
        self.attention = nn.Sequential(
            nn.Linear(_WIDTH, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 1, bias=False)
        )

    def forward(self, vectors: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled vectors and the weights. Vectors that are not present must be zero."""
        contexts = self.convolution(vectors.transpose(1, 2)).transpose(1, 2).relu()
        weights = self.attention(contexts)[..., 0].masked_fill(~present, -1e9).softmax(1)
        return (weights[..., None] * contexts).sum(1), weights


class Hura(nn.Module):
    def __init__(self, words: int, priors: Tensor) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, _WIDTH, PADDING)
        self.words, self.queries = Level(), Level()
        self.dropout = nn.Dropout(_DROPOUT)
        self.head = nn.Linear(_WIDTH, len(priors), bias=False)
        self.log_priors = nn.Buffer(priors.log().float())
        with torch.no_grad():
            self.embedding.weight.mul_(0.1)  # so that a word that was seldom seen says little

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """From (users, queries, words): the evidence for each value, and each query's weight."""
        present = words[..., 0] != PADDING
        queries = self.embedding.weight.new_zeros(*present.shape, _WIDTH)
        queries[present] = self.read_queries(words[present])
        return self.read_users(queries, present)

    def read_queries(self, words: Tensor) -> Tensor:
        return self.words(self.dropout(self.embedding(words)), words != PADDING)[0]

    def read_users(self, queries: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        users, weights = self.queries(self.dropout(queries), present)
        # Attention averages, so without this one query would be as convincing as thirty.
        growth = present.float().sum(1, keepdim=True).sqrt()
        return self.head(self.dropout(users)) * growth, weights


class ServedHura(nn.Module):
    """One user's (queries, words) in, probabilities out. `trust` scales the evidence."""

    def __init__(self, model: Hura, trust: float) -> None:
        super().__init__()
        self.model, self.trust = model, trust

    def forward(self, words: Tensor) -> Tensor:
        model, present = self.model, words[None, :, 0] != PADDING
        evidence, _ = model.read_users(model.read_queries(words)[None], present)
        return (evidence[0] * self.trust + model.log_priors).softmax(0)
