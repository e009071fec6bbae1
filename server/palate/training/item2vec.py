"""Trains the linear net that brings items liked in one visit together."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from palate._ext.tables import DIMENSIONS
from palate.bundle.projection import InputLayout, Inputs, Projection
from palate.records import Floats
from palate.training.loop import Schedule, device_of
from palate.training.pairs import BATCH, Pairs, Places, fit_pairs

_SCHEDULE = Schedule(steps=3000, check_every=100, rate=3e-3)
_DROPPED_TOKENS = 0.2
_DROPPED_PARTS = 0.15
_MOST_DROPOUT = 0.5
_SAMPLE = 20_000
_EXAMPLES_TO_SPAN = 200


class _Net(torch.nn.Module):
    """Each part is scaled to the same spread, so that one learning rate suits them all."""

    def __init__(self, inputs: Inputs, start: Projection, scales: Floats) -> None:
        super().__init__()
        self._inputs, self._start, self._scales = inputs, start, scales
        self.dense = torch.nn.Parameter(torch.tensor(start.dense_weights / scales[:, None]))
        self.tokens = torch.nn.Parameter(torch.tensor(start.token_weights))
        self._bits = np.random.SFC64(0)
        present = [part.places >= 0 for part in inputs.parts.values()]
        self._has_several = sum(present, np.zeros(len(inputs.starts) - 1)) > 1
        # With few items for its length, a part would be learned by heart.
        self._dropouts = [
            min(5 * part.vectors.shape[1] / max(len(part.vectors), 1), _MOST_DROPOUT)
            for part in inputs.parts.values()
        ]

    def forward(self, places: Places) -> torch.Tensor:
        vectors = torch.zeros(len(places), DIMENSIONS, device=device_of(self))
        # Dropping a part, or labels, teaches the net to place an item that arrives without them.
        dropped = torch.randint(len(self._inputs.parts) or 1, (len(places),)).numpy()
        drops = self._has_several[places] & (torch.rand(len(places)) < _DROPPED_PARTS).numpy()
        for number, (name, span) in enumerate(self._start.layout.spans()):
            part = self._inputs.parts[name]
            having = np.flatnonzero(part.places[places] >= 0)
            # torch widens halves several times as fast as NumPy does.
            values = torch.from_numpy(part.vectors[part.places[places[having]]]).float().numpy()
            values -= self._start.mean[span]
            values *= self._scales[span]
            if self.training:
                values[(drops & (dropped == number))[having]] = 0
                self._drop_out(values, self._dropouts[number])
            read = self._tensor(values) @ self.dense[span]
            vectors = vectors.index_add(0, self._tensor(having), read)
        if len(self.tokens):
            vectors = vectors + self._labels(places)
        return functional.normalize(vectors)

    def _drop_out(self, values: Floats, share: float) -> None:
        """By raw bits, since torch's own draws would take a third of the training."""
        bits = self._bits.random_raw(values.size // 4 + 1).view(np.uint16)[: values.size]
        values *= bits.reshape(values.shape) >= round(share * 2**16)
        values *= 1 / (1 - share)

    def _labels(self, places: Places) -> torch.Tensor:
        starts = self._inputs.starts
        counts = starts[places + 1] - starts[places]
        offsets = np.cumsum(counts) - counts
        spread = np.repeat(starts[places] - offsets, counts) + np.arange(counts.sum())
        tokens = self._tensor(self._inputs.tokens[spread].astype(np.int64))
        kept = torch.rand_like(tokens, dtype=torch.float32) >= _DROPPED_TOKENS * self.training
        sums = functional.embedding_bag(
            tokens, self.tokens, self._tensor(offsets), mode="sum", per_sample_weights=kept.float()
        )
        return sums / self._tensor(counts.clip(1)[:, None]).sqrt()

    def _tensor(self, values: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(values).to(device_of(self))

    def projection(self) -> Projection:
        dense, tokens = (weights.detach().numpy() for weights in (self.dense, self.tokens))
        dense = dense * self._scales[:, None]
        return replace(self._start, dense_weights=dense, token_weights=tokens)


def train_item2vec(
    layout: InputLayout, inputs: Inputs, pairs: Pairs | None, random: np.random.Generator
) -> Projection:
    """Pairs are places in the inputs. With none, content is used as it is."""
    projection, scales = _untrained(layout, inputs, random)
    if pairs:
        net = _Net(inputs, projection, scales)
        fit_pairs("item2vec", net, pairs, BATCH, _SCHEDULE, random)
        projection = net.projection()
    vectors = projection.project(inputs)
    return replace(projection, centre=_shrunk_mean(vectors[vectors.any(axis=1)]))


def _untrained(
    layout: InputLayout, inputs: Inputs, random: np.random.Generator
) -> tuple[Projection, Floats]:
    """Principal components and random tokens, which already keep like content together."""
    width, count = sum(layout.lengths.values()), len(inputs.starts) - 1
    mean, scales = np.zeros(width, np.float32), np.ones(width, np.float32)
    sample = random.permutation(count)[:_SAMPLE]
    joined = np.zeros((len(sample), width), np.float32)
    for name, span in layout.spans():
        part = inputs.parts[name]
        own = random.permutation(part.places[part.places >= 0])[:_SAMPLE]
        mean[span] = _shrunk_mean(vectors := part.vectors[own].astype(np.float32))
        spread = np.square(vectors - mean[span]).sum() / max(len(own), 1)
        scales[span] = max(spread, 1e-4) ** -0.5
        having, centred = part.centred(sample, mean[span])
        # A rare part counts for more than its share, or no component would be left for it.
        joined[having, span] = centred * scales[span] * (len(sample) / max(len(having), 1)) ** 0.25
    dense: Floats = np.zeros((width, DIMENSIONS), np.float32)
    axes = np.linalg.eigh(joined.T @ joined)[1][:, ::-1][:, :DIMENSIONS]
    dense[:, : axes.shape[1]] = axes * scales[:, None]
    for name, span in layout.spans():
        # A few examples span a few directions, and later items differ in all the others.
        unknown = max(1 - len(inputs.parts[name].vectors) / _EXAMPLES_TO_SPAN, 0) / DIMENSIONS
        if width > DIMENSIONS:
            noise = random.standard_normal(dense[span].shape, np.float32)
            dense[span] += unknown**0.5 * scales[span, None] * noise
    # A rotation spreads the variance over all dimensions, which suits rounding to bytes.
    dense = dense @ np.linalg.qr(random.standard_normal((DIMENSIONS, DIMENSIONS), np.float32))[0]
    tokens = random.standard_normal((len(layout.vocabulary), DIMENSIONS), np.float32)
    tokens /= 32 if width else 16
    return Projection(layout, mean, dense, tokens, np.zeros(DIMENSIONS, np.float32)), scales


def _shrunk_mean(vectors: Floats) -> Floats:
    """So that a catalogue of one item is not centred away."""
    return vectors.sum(axis=0) / np.float32(len(vectors) + 5 / max(len(vectors), 1))
