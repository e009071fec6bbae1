"""Palate's side of `bench.parity`, with the modules and defaults of `palate train`."""

from collections.abc import Callable
from time import monotonic

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.parity.data import Scores, Split, Table, auc, histories
from palate.bundle.second_pass import HISTORY
from palate.config import ModelSettings
from palate.records import Item
from palate.training.histories import Likes
from palate.training.loop import device_of, fit
from palate.training.models.material import Graph, Material
from palate.training.models.second_pass import xdeepfm
from palate.training.models.second_pass.train import fit_graph_network

_SECONDS = ModelSettings().minutes * 60


def train(name: str, split: Split, seed: int, mode: str) -> Callable[[Table], Scores]:
    torch.manual_seed(seed)
    return _on_fields(split) if name == "xdeepfm" else _on_likes(name, split, mode)


def _on_likes(name: str, split: Split, mode: str) -> Callable[[Table], Scores]:
    """It sees neither the split's negatives nor its validation pairs."""
    likes = split.likes[np.argsort(split.likes[:, 1], kind="stable")]
    order, relations = np.arange(len(likes)), np.unique(split.triples[:, 1])
    material = Material(
        [Item(str(row), title) for row, title in enumerate(split.titles)],
        Likes(likes[:, 1], likes[:, 2], order, order),
        lambda: Graph(split.triples, list(split.entities), list(map(str, relations)), False),
        _SECONDS,
        lambda line: None,
    )
    network = fit_graph_network(name, mode, material, monotonic() + _SECONDS)
    network.precompute()

    @torch.no_grad()
    def score(pairs: Table) -> Scores:
        liked = torch.from_numpy(histories(split, pairs, HISTORY)).long().split(1024)
        rows = torch.from_numpy(pairs[:, 2:3]).long().split(1024)
        return torch.cat(list(map(network, liked, rows)))[:, 0].numpy()

    return score


def _on_fields(split: Split) -> Callable[[Table], Scores]:
    sizes = np.concatenate(split[:3])[:, 1:].max(0) + 1
    firsts = torch.from_numpy(np.cumsum(sizes) - sizes)
    model = torch.nn.Sequential(xdeepfm.field_values(sizes.sum()), xdeepfm.XDeepFM(len(sizes)))
    rows = torch.from_numpy(split.train)

    def logits(pairs: Tensor) -> Tensor:
        return model((pairs[:, 1:] + firsts).to(device_of(model))).cpu()

    def batch_loss() -> Tensor:
        batch = rows[torch.randint(len(rows), (xdeepfm.BATCH,))]
        return functional.binary_cross_entropy_with_logits(logits(batch), batch[:, 0].float())

    @torch.no_grad()
    def score(pairs: Table) -> Scores:
        return torch.cat(list(map(logits, torch.from_numpy(pairs).split(xdeepfm.BATCH)))).numpy()

    schedule = xdeepfm.schedule(len(rows), _SECONDS)
    fit("xDeepFM", model, batch_loss, lambda: -auc(split.valid, score(split.valid)), schedule)
    return score
