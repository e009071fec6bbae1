"""Cases for the explainer's agents: a user, an item with its components, and the score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from palate.bundle.explainer.reader import (
    COMPONENT_WIDTH,
    COMPONENTS,
    LENGTH,
    MOST_PICKS,
    Profiles,
    Reader,
)
from palate.training.models.explainer.agents import random_places
from palate.training.models.explainer.requests import Scored

_MOST_ITEMS = 5000


class Batch(NamedTuple):
    user: Tensor
    item: Tensor
    components: Tensor
    scores: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device) for part in self))


class Lessons:
    """Only of the items that were scored most often, if they have a component."""

    def __init__(self, reader: Reader, scored: Sequence[Scored], profiles: Profiles) -> None:
        rows = np.concatenate([request.rows for request in scored])
        counts = np.bincount(rows, minlength=len(reader.items))[: len(reader.items)]
        self.rows = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_ITEMS)]
        components = np.zeros((len(self.rows), COMPONENTS, COMPONENT_WIDTH), np.float32)
        for place, row in enumerate(self.rows.tolist()):
            components[place] = reader.components(row, profiles)[1]
        there = components[..., LENGTH] > 0
        size = max(there.sum(axis=1).max(initial=0), MOST_PICKS)
        places = np.full(rows.max() + 1, -1)
        places[self.rows] = np.where(there[:, 0], np.arange(len(self.rows)), -1)
        kept = places[rows] >= 0
        requests = np.repeat(np.arange(len(scored)), [len(r.rows) for r in scored])[kept]
        self.user_keys = np.array([request.user for request in scored])[requests]
        self.requests, self.places = torch.tensor(requests), torch.tensor(places[rows[kept]])
        self.scores = torch.tensor(np.concatenate([request.scores for request in scored])[kept])
        self.users = torch.tensor(np.array([reader.user(r.reviews, r.liked) for r in scored]))
        self._items = torch.tensor(reader.item(self.rows))
        self.components = torch.tensor(components[:, :size])
        self._there = torch.tensor(there[:, :size], dtype=torch.float32)

    def batch(self, cases: Tensor, device: torch.device) -> Batch:
        return self._with(self.components[self.places[cases]], cases, device)

    def random_batch(self, cases: Tensor, device: torch.device) -> Batch:
        """With only a random selection of each item's components."""
        items = self.places[cases]
        places, counted = random_places(self._there[items])
        return self._with(
            self.components[items[:, None], places] * counted[..., None], cases, device
        )

    def _with(self, components: Tensor, cases: Tensor, device: torch.device) -> Batch:
        user, item = self.users[self.requests[cases]], self._items[self.places[cases]]
        return Batch(user, item, components, self.scores[cases]).to(device)
