"""Trains the linear net that brings items liked in one visit together."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from palate._ext.tables import DIMENSIONS
from palate.bundle.projection import InputLayout, Inputs, Projection
from palate.progress import progress_bar
from palate.records import SECOND, Floats
from palate.training.dataset import Likes

Pairs = NDArray[np.intp]

VISIT_GAP = 30 * 60 * SECOND
_PAIR_DISTANCE = 5
_LEAST_PAIRS = 1000
_BATCH = 512
_TEMPERATURE = 0.1
_DROPPED_TOKENS = 0.2
_MAX_STEPS = 3000
_CHECK_EVERY = 100
_PATIENCE = 3


def visit_pairs(likes: Likes, random: np.random.Generator) -> Pairs:
    """Rows liked close together in one visit, shuffled. With few of those, in any visits."""
    same_user = np.diff(likes.users, prepend=-1) == 0
    for continues in (same_user & (np.diff(likes.times, prepend=0) <= VISIT_GAP), same_user):
        visits = np.cumsum(~continues)
        firsts = random.permutation(len(visits))[: _MAX_STEPS * _BATCH]
        found = []
        for distance in range(1, _PAIR_DISTANCE + 1):
            starts = firsts[firsts + distance < len(visits)]
            starts = starts[visits[starts] == visits[starts + distance]]
            found.append(np.column_stack([likes.rows[starts], likes.rows[starts + distance]]))
        pairs = np.concatenate(found).astype(np.intp)
        if len(pairs) >= _LEAST_PAIRS:
            break
    return pairs[random.permutation(len(pairs))]


class _Net(torch.nn.Module):
    def __init__(self, inputs: Inputs, start: Projection, random: np.random.Generator) -> None:
        super().__init__()
        self._layout, self._mean = start.layout, start.mean
        self._inputs, self._random = inputs, random
        self.dense = torch.nn.Parameter(torch.tensor(start.dense_weights))
        self.tokens = torch.nn.Parameter(torch.tensor(start.token_weights))

    def forward(self, places: Pairs) -> torch.Tensor:
        inputs = self._inputs
        vectors = torch.from_numpy(self._layout.centred(inputs.dense[places], self._mean))
        vectors = vectors @ self.dense
        if len(self.tokens):
            counts = inputs.starts[places + 1] - inputs.starts[places]
            offsets = np.cumsum(counts) - counts
            spread = np.repeat(inputs.starts[places] - offsets, counts) + np.arange(counts.sum())
            tokens = torch.from_numpy(inputs.tokens[spread].astype(np.int64))
            # Dropping labels teaches the net to place an item that arrives without them.
            kept = self._random.random(len(tokens)) >= _DROPPED_TOKENS * torch.is_grad_enabled()
            sums = functional.embedding_bag(
                tokens,
                self.tokens,
                torch.from_numpy(offsets),
                mode="sum",
                per_sample_weights=torch.from_numpy(kept.astype(np.float32)),
            )
            vectors = vectors + sums / torch.from_numpy(counts.clip(1)[:, None]).sqrt()
        return functional.normalize(vectors)

    def loss(self, pairs: Pairs) -> torch.Tensor:
        left, right = self(pairs.T.ravel()).chunk(2)
        a, b = torch.from_numpy(pairs.astype(np.int32)).T
        # Another pair that shares an item is no counter-example.
        shared = (a[:, None] == a) | (b[:, None] == b) | (a[:, None] == b)
        logits = (left / _TEMPERATURE @ right.T).masked_fill(shared.fill_diagonal_(False), -50)
        both_ways = logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()
        return -both_ways.mean() / 2

    def projection(self) -> Projection:
        dense, tokens = (weights.detach().numpy().copy() for weights in (self.dense, self.tokens))
        return Projection(self._layout, self._mean, dense, tokens)


def train_item2vec(
    layout: InputLayout, inputs: Inputs, pairs: Pairs, random: np.random.Generator
) -> tuple[Projection, bool]:
    """The net, and whether there were pairs enough to train it. Pairs are places in the inputs."""
    best = _untrained(layout, inputs, random)
    if len(pairs) < _LEAST_PAIRS:
        return best, False
    checked, pairs = np.split(pairs, [min(len(pairs) // 10, 8 * _BATCH)])
    checks = np.array_split(checked, -(-len(checked) // _BATCH))
    net = _Net(inputs, best, random)
    optimiser = torch.optim.Adam(net.parameters(), lr=3e-3, fused=True)
    check_every = min(_CHECK_EVERY, len(pairs) // _BATCH + 1)
    best_loss, waited = np.inf, 0
    with progress_bar("item2vec", _MAX_STEPS) as bar:
        for _ in range(_MAX_STEPS // _CHECK_EVERY):
            with torch.no_grad():
                loss = float(np.mean([net.loss(batch).item() for batch in checks]))
            waited = 0 if loss < best_loss - 0.003 else waited + 1
            if loss < best_loss:
                best_loss, best = loss, net.projection()
            if waited == _PATIENCE:
                break
            for _ in range(check_every):
                optimiser.zero_grad()
                net.loss(pairs[random.integers(len(pairs), size=_BATCH)]).backward()
                optimiser.step()
            bar.update(_CHECK_EVERY)
    return best, True


def _untrained(layout: InputLayout, inputs: Inputs, random: np.random.Generator) -> Projection:
    """Principal components and random tokens, which already keep like content together."""
    sample = inputs.dense[random.permutation(len(inputs.dense))[:20_000]]
    mean = np.zeros(sample.shape[1], np.float32)
    for part in (slice(layout.text_length), slice(layout.text_length, None)):
        present = sample[:, part][sample[:, part].any(axis=1)]
        # Shrunk, so that a catalogue of one item does not centre it away.
        mean[part] = present.sum(axis=0, dtype=np.float32) / (len(present) + 5)
    centred = layout.centred(sample, mean)
    dense: Floats = np.zeros((len(mean), DIMENSIONS), np.float32)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :DIMENSIONS]
    dense[:, : axes.shape[1]] = axes
    # A rotation spreads the variance over all dimensions, which suits rounding to bytes.
    dense = dense @ np.linalg.qr(random.standard_normal((DIMENSIONS, DIMENSIONS), np.float32))[0]
    tokens = random.standard_normal((len(layout.vocabulary), DIMENSIONS), np.float32)
    tokens /= 32 if len(mean) else 16
    return Projection(layout, mean, dense, tokens.astype(np.float32))
