"""Trains DEAML, and writes it as `bundle.aspects.model` reads it."""

from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path

import numpy as np
import torch
from msgspec import json
from scipy.sparse import csr_array
from torch import Tensor, nn

from palate._ext.aspects import PRAISE
from palate.bundle.aspects import model as files
from palate.bundle.spaces import ITEMS_FILE, MODEL_FILE, packed
from palate.records import Keys, Mask
from palate.training.loop import Schedule, device_of, fit, seeded
from palate.training.models.aspects.evidence import Evidence, Places, Reviewed
from palate.training.models.aspects.features import Feature
from palate.training.models.aspects.network import (
    Encoded,
    ItemSide,
    Served,
    UserSide,
    as_vectors,
    ratings_by_view,
)
from palate.training.models.aspects.tree import arrange
from palate.training.tracing import traced

_BATCH = 256
_LEAST_STEPS, _MOST_STEPS = 400, 6000
_MOST_CHECKED = 4000
_MUTED_SHARE = 0.1  # most users have likes and no reviews, so it practises on such
_LEAST_ODDS = 0.25  # that the user would remark on a feature, for it to be named
_PRAISERS_PER_CRITIC = 1.5
_MOST_PRAISED = 24  # features of one item
_BLOCK = 4096
_RATE, _EPOCHS = 0.01, 2
# Weights in the loss.
AGREEMENT, _RECONSTRUCTION, _FREE_PENALTY = 0.1, 0.3, 0.3


class Deaml(nn.Module):
    def __init__(
        self,
        features: Sequence[Feature],
        is_a: Mapping[str, str],
        reviewed: Reviewed,
        known: Mask,
        keys: Keys,
    ) -> None:
        """It learns from the `known` reviews. `keys` are the items', by row."""
        super().__init__()
        self.hierarchy = hierarchy = arrange(features, reviewed.named[known], is_a)
        self._reviewed = reviewed = reviewed.reordered(hierarchy.order)
        self._known, self._keys = known, keys
        self._mean = float(reviewed.targets()[known].mean())
        counts = reviewed.named[known].sum(axis=0) @ hierarchy.credit
        usual = torch.from_numpy((counts + 1) / known.sum()).float()
        self.least_utility = min(_LEAST_ODDS, float(usual.max()))
        with seeded():
            self.users = UserSide(hierarchy, usual, self._mean)
            self.items = ItemSide(hierarchy, usual, len(keys))
        self._axes = self._evidence(known).topic_axes()

    def learn(self, seconds: float = inf, agreement: float = AGREEMENT) -> float:
        """Returns the RMSE on some reviews that it was not taught."""
        random, counted = np.random.default_rng(0), self._known.copy()
        places = random.permutation(
            np.flatnonzero(counted & (self._reviewed.rows < len(self._keys)))
        )
        checked, taught = np.split(places, [min(len(places) // 10, _MOST_CHECKED)])
        counted[checked] = False
        evidence = self._evidence(counted)
        traits, errors = evidence.fixed_traits(self._axes), list[float]()

        def batch_loss() -> Tensor:
            batch = random.choice(taught, _BATCH)
            users, items = self._encode(
                evidence, traits, batch, random.random(_BATCH) < _MUTED_SHARE
            )
            error, surprise, views = self._losses(evidence, batch, users, items)
            targets = torch.from_numpy(evidence.targets[batch, None]).to(views.device)
            return (
                error
                + (views - targets).square().mean() / 2
                + agreement * views.diff().square().sum(1).mean()
                + _RECONSTRUCTION * surprise
                + _FREE_PENALTY * (users.penalty + items.penalty).mean()
            )

        def checked_loss() -> float:
            users, items = self._encode(evidence, traits, checked, np.zeros(len(checked), bool))
            error, surprise, _ = self._losses(evidence, checked, users, items)
            errors.append(float(error))
            return float(error + _RECONSTRUCTION * surprise)

        steps = int(np.clip(_EPOCHS * len(taught) / _BATCH, _LEAST_STEPS, _MOST_STEPS))
        schedule = Schedule(
            steps, steps // 6, _RATE, 6, decay=0.05, warm_up=20, seconds=seconds, anneal=True
        )
        fit("DEAML", self, batch_loss, checked_loss, schedule)
        with torch.no_grad():
            checked_loss()
        return errors[-1] ** 0.5

    def save(self, folder: Path, counted: Mask) -> None:
        """With the items as some of the reviews describe them. Those need not be the known ones."""
        evidence, count = self._evidence(counted), len(self._keys)
        deserved, vectors, praises = self._deserved(evidence), [], []
        with torch.no_grad():
            traits = self._traits(evidence.fixed_traits(self._axes), torch.arange(count + 1))
            for first in range(0, count, _BLOCK):
                rows = np.arange(first, min(first + _BLOCK, count))
                items = self.items(*evidence.of_items(rows))
                vectors.append(as_vectors(items.factors, items.bias) * traits[rows, :1])
                quality = items.by_node.numpy() / self.least_utility * deserved[rows].toarray()
                np.put_along_axis(quality, np.argsort(-quality)[:, _MOST_PRAISED:], 0, 1)
                praises.append(csr_array(quality))
        listed = np.zeros(sum(block.nnz for block in praises), PRAISE)
        listed["node"] = np.concatenate([block.indices for block in praises])
        listed["quality"] = np.concatenate([block.data for block in praises])
        lengths = np.concatenate([[0], *(np.diff(block.indptr) for block in praises)])
        order = np.argsort(self._keys)
        for name, array in {
            ITEMS_FILE: packed(torch.cat(vectors).numpy()),
            files.TRAITS_FILE: traits.numpy(),
            files.KEYS_FILE: np.stack([self._keys[order], order]),
            files.PRAISES_FILE: listed,
            files.STARTS_FILE: lengths.cumsum(dtype=np.int64),
        }.items():
            (folder / name).unlink(missing_ok=True)  # a trial may still have the old file mapped
            np.save(folder / name, array)
        (folder / files.TREE_FILE).write_bytes(json.encode(self.hierarchy.tree))
        if not (folder / MODEL_FILE).exists():
            (folder / MODEL_FILE).write_bytes(self._traced(traits[None, :2]))

    def _traced(self, traits: Tensor) -> bytes:
        example = {
            "named": torch.zeros(1, len(self.hierarchy.order)),
            "reviews": torch.zeros(1, 1),
            "ratings": torch.zeros(1, 2),
            "reviewed": traits,
            "liked": traits.clone(),
        }
        axes = {"ratings": {1: "reviews"}, "reviewed": {1: "reviews"}, "liked": {1: "likes"}}
        return traced(Served(self.users), example, ["vector", "interests", "bias"], axes)

    def _deserved(self, evidence: Evidence) -> csr_array:
        """By item and node: whether the reviews bear out that the item does it well."""
        under = csr_array((self.hierarchy.credit > 0).astype(np.float32))
        moods = self._reviewed.moods @ under
        praisers, critics = (
            evidence.tallies((sign * moods > 0).astype(np.float32)) for sign in (1, -1)
        )
        return (praisers > 0) > (praisers < _PRAISERS_PER_CRITIC * critics)

    def _evidence(self, counted: Mask) -> Evidence:
        return Evidence(self._reviewed, counted, len(self._keys), self._mean)

    def _traits(self, fixed: Tensor, rows: Tensor) -> Tensor:
        found = nn.functional.embedding(rows.cpu(), fixed).to(rows.device)
        return torch.cat([found, self.items.free(rows)], -1)

    def _encode(
        self, evidence: Evidence, fixed: Tensor, places: Places, muted: Mask
    ) -> tuple[Encoded, Encoded]:
        device = device_of(self)
        *own, rows, liked = (part.to(device) for part in evidence.of_writers(places, muted))
        reviewed = self._traits(fixed, rows)
        users = self.users(*own, reviewed, liked[:, None] @ reviewed)
        described = evidence.of_items(self._reviewed.rows[places], places)
        return users, self.items(*(part.to(device) for part in described))

    def _losses(
        self, evidence: Evidence, places: Places, users: Encoded, items: Encoded
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The ratings' squared error, the log loss of the mentions, and each view's ratings."""
        views, utilities = ratings_by_view(users, items), users.by_node * items.by_node
        targets = torch.from_numpy(evidence.targets[places]).to(views.device)
        named = torch.from_numpy(self._reviewed.named[places] @ self.hierarchy.credit).clamp(max=1)
        surprise = torch.log1p(utilities) - named.to(views.device) * torch.log(utilities + 1e-9)
        error = ((views * users.attention).sum(1) - targets).square().mean()
        return error, surprise.sum(1).mean(), views
