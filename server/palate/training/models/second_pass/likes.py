"""Trains a graph network to tell a user's next like from noise, with the graph's own loss."""

from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from palate.bundle.second_pass import HISTORY
from palate.training.loop import Fitted, Schedule, device_of, fit_and_anneal
from palate.training.models.second_pass.network import GraphNetwork

BATCH = 256
DECAY = 0.1
_NOISE = 32
_TRIPLES = 512
_GRAPH_TURN = 3  # in alternate training, every third step is the graph's
_MOST_CHECKED = 4096


class Batch(NamedTuple):
    history: Tensor
    rows: Tensor  # the liked item, then noise
    offsets: Tensor  # the log of how much more often than evenly the noise draws each
    counted: Tensor  # False for noise that the user liked


class Timelines:
    """Likes, by user and then by time."""

    def __init__(self, users: NDArray[np.int32], rows: NDArray[np.int32], items: int) -> None:
        self.items = items
        self.users, self.rows = torch.tensor(users).long(), torch.tensor(rows).long()
        self._pairs = (self.users * items + self.rows).sort().values
        # Half of the noise goes by popularity, as the candidates that the model will meet do.
        self._rates = (1 + self.rows.bincount(minlength=items) * items / len(rows)) / 2

    def split(self) -> tuple[Tensor, Tensor]:
        """Places to train on, and to check on: some users' last likes, which are in no history."""
        last = torch.nonzero(self.users != functional.pad(self.users[1:], (0, 1), value=-1))[:, 0]
        most = min(_MOST_CHECKED, len(self.rows) // 10 + 1)
        checked = last[torch.randperm(len(last))[:most]]
        trained = torch.ones(len(self.rows), dtype=torch.bool).index_fill(0, checked, False)
        return trained.nonzero()[:, 0], checked

    def before(self, ends: Tensor, users: Tensor) -> Tensor:
        places = ends[:, None] - 1 - torch.arange(HISTORY)
        within = places.clamp(min=0)
        own = (places >= 0) & (self.users[within] == users[:, None])
        return self.rows[within].where(own, self.items)

    def batch(self, places: Tensor) -> Batch:
        users, liked = self.users[places], self.rows[places, None]
        shape = len(places), _NOISE // 2
        popular = self.rows[torch.randint(len(self.rows), shape)]
        rows = torch.cat([liked, popular, torch.randint(self.items, shape)], 1)
        pairs = users[:, None] * self.items + rows
        counted = self._pairs[torch.searchsorted(self._pairs[:-1], pairs)] != pairs
        counted[:, 0] = True
        history = self.before(places, users)
        history = history.where(history != liked, self.items)
        return Batch(history, rows, (self._rates[rows] * _NOISE).log(), counted)


def like_loss(network: GraphNetwork, batch: Batch) -> Tensor:
    """Noise-contrastive log loss, so a logit is the log of an item's lift over a random one."""
    history, rows, offsets, counted = (part.to(device_of(network)) for part in batch)
    logits = network(history, rows) - offsets
    wrong = torch.cat([-logits[:, :1], logits[:, 1:]], 1)
    return (functional.softplus(wrong) * counted).sum(1).mean()


def fit_on_likes(network: GraphNetwork, mode: str, likes: Timelines, seconds: float) -> Fitted:
    """For successive training, the network's entities must have been frozen."""
    trained, checked = likes.split()
    # A small check is drawn several times over, with other noise.
    checks = [likes.batch(part) for part in checked.repeat(1024 // len(checked) + 1).split(BATCH)]
    triples, steps = torch.from_numpy(network.triples).long(), count(1)

    def graph_loss() -> Tensor:
        drawn = triples[torch.randint(len(triples), (_TRIPLES,))]
        return network.graph_loss(drawn.to(device_of(network)))

    def batch_loss() -> Tensor:
        if mode == "alternate" and len(triples) and next(steps) % _GRAPH_TURN == 0:
            return graph_loss()
        loss = like_loss(network, likes.batch(trained[torch.randint(len(trained), (BATCH,))]))
        joint = mode == "joint" and len(triples)
        return loss + network.graph_weight * graph_loss() if joint else loss

    def checked_loss() -> float:
        return float(np.mean([float(like_loss(network, batch)) for batch in checks]))

    every = min(max(len(trained) // BATCH // 2, 10), 500)
    schedule = Schedule(100 * every, every, network.rate, decay=DECAY, seconds=seconds)
    return fit_and_anneal(
        f"training {type(network).__name__}", network, batch_loss, checked_loss, schedule
    )
