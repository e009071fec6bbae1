"""Scores the ranker's requests with a network, and trains xDeepFM on them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from palate.training.loop import Fitted, device_of, fit
from palate.training.models.second_pass.network import Network
from palate.training.models.second_pass.xdeepfm import BATCH, schedule

_GROUP = 16
_SCORED_AT_ONCE = 128


class Requests(NamedTuple):
    """Each has the liked item first. Padding and unknown items have the network's last row."""

    histories: Tensor
    rows: Tensor
    features: Tensor
    offsets: Tensor


def logits_of(network: Network, requests: Requests, chosen: Tensor) -> Tensor:
    device = device_of(network)
    parts = chosen.split(_SCORED_AT_ONCE)
    with torch.no_grad():
        scored = [network(*(given[part].to(device) for given in requests[:3])) for part in parts]
    return torch.cat(scored).cpu()


def _softmax_losses(logits: Tensor) -> Tensor:
    return -functional.log_softmax(logits, 1)[:, 0]


def fit_on_requests(
    network: Network, requests: Requests, trained: Tensor, checked: Tensor, seconds: float
) -> Fitted:
    """Without the trees' scores: they were fitted on these requests, so their errors here are
    smaller than in service and of another kind. The blend finds out what the network adds."""
    others = requests.rows.shape[1] - 1
    checked = checked[:: len(checked) // 1000 + 1]

    def batch_loss() -> Tensor:
        chosen = trained[torch.randint(len(trained), (BATCH // _GROUP, 1))]
        places = torch.rand(len(chosen), others).argsort(1)[:, : _GROUP - 1] + 1
        places = functional.pad(places, (1, 0))
        batch = requests.histories[chosen[:, 0]], *(part[chosen, places] for part in requests[1:])
        history, rows, features, offsets = (part.to(device_of(network)) for part in batch)
        offsets[:, 1:] += np.log(others / (_GROUP - 1))
        return _softmax_losses(network(history, rows, features) + offsets).mean()

    def checked_loss() -> float:
        logits = logits_of(network, requests, checked)
        return float(_softmax_losses(logits + requests.offsets[checked]).mean())

    steps = schedule(len(trained) * _GROUP // 2, seconds)
    return fit("training xDeepFM", network, batch_loss, checked_loss, steps)
