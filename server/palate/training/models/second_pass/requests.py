"""xDeepFM's fields, and its training on the ranker's requests."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from palate.training.loop import Fitted, device_of, fit
from palate.training.models.second_pass.network import Network
from palate.training.models.second_pass.xdeepfm import BATCH, XDeepFM, field_values, schedule

_BINNED = (
    "covisit_near_1", "covisit_near_5_relative", "covisit_near_30_relative",
    "covisit_wide_5_relative", "covisit_wide_30_relative", "covisit_back_1", "als_1_relative",
    "als_5_relative", "als_long_relative", "content_1", "content_5", "content_30_relative",
    "category_30", "trend_day", "trend_week", "popularity", "popularity_over_usual", "click_rate",
    "age", "history_length", "seconds_1_to_2nd", "user_age", "user_gender", "user_trait0",
    "user_trait1",
)  # fmt: skip
_BINS = 16
_LATEST = (1, 5, 30)  # a field for the mean of so many liked items, with their labels
_LEAST_LIKES = 5  # for an item or a label to have a vector, which with fewer would only memorise
_GROUP = 16
_SCORED_AT_ONCE = 128


class Requests(NamedTuple):
    """Each has the liked item first. Padding and unknown items have the network's last row."""

    histories: Tensor
    rows: Tensor
    features: Tensor
    offsets: Tensor


class FieldNetwork(Network):
    columns: Tensor
    edges: Tensor
    firsts: Tensor
    labels: Tensor
    windows: Tensor

    def __init__(
        self,
        labels: Sequence[Sequence[str]],
        names: Sequence[str],
        liked: NDArray[np.int64],
        sample: NDArray[np.float32],
    ) -> None:
        """`labels` has a column for each fact about items. `sample` is (rows, `names`)."""
        super().__init__(len(labels[0]))
        columns, edges = _bins(names, sample)
        own, liked = [str(row) for row in range(self.items)], liked[liked < self.items]
        codes, count = [], len(columns) * (_BINS + 1)
        for column in (own, *labels):
            likes = Counter(column[row] for row in liked.tolist())
            common = ["", *(label for label in likes if label and likes[label] >= _LEAST_LIKES)]
            numbers = {label: number for number, label in enumerate(common, count)}
            codes.append([numbers.get(label, count) for label in (*column, "")])
            count += len(numbers)
        self.register_buffer("columns", torch.tensor(columns, dtype=torch.long))
        self.register_buffer("edges", torch.from_numpy(edges))
        self.register_buffer("firsts", torch.arange(len(columns)) * (_BINS + 1))
        self.register_buffer("labels", torch.tensor(codes).T.contiguous())
        within = torch.arange(_LATEST[-1]) < torch.tensor(_LATEST)[:, None]
        self.register_buffer("windows", within / within.sum(1, keepdim=True))
        self.values = field_values(count)
        self.xdeepfm = XDeepFM(len(columns) + len(labels) + 1 + len(_LATEST))

    def forward(self, history: Tensor, rows: Tensor, features: Tensor | None = None) -> Tensor:
        assert features is not None
        # A missing value passes no edge, not even the first, which is -inf.
        passed = features.index_select(2, self.columns)[..., None] >= self.edges
        bins = passed.float().sum(3).long() + self.firsts
        own = self.values(torch.cat([bins, self.labels[rows]], 2))
        latest = self.windows @ self.values(self.labels[history[:, : _LATEST[-1]]]).sum(2)
        fields = torch.cat([own, latest[:, None].expand(-1, rows.shape[1], -1, -1)], 2)
        return self.xdeepfm(fields.flatten(0, 1)).view_as(rows)


def _bins(
    names: Sequence[str], sample: NDArray[np.float32]
) -> tuple[list[int], NDArray[np.float32]]:
    """The features that vary, and their edges: quantiles, with a bin for the least value alone."""
    columns, edges = [], []
    for column in (names.index(name) for name in _BINNED if name in names):
        values = sample[:, column]
        if len(np.unique(values)) > 1:
            above = values[values > np.nanmin(values)]
            shares = np.append(np.linspace(0, 0.9, _BINS - 4), [0.95, 0.98, 0.995])
            inner = np.quantile(above if len(above) else np.inf, shares, method="lower")
            columns.append(column)
            edges.append([-np.inf, *inner])
    return columns, np.array(edges, np.float32).reshape(-1, _BINS)


def logits_of(network: Network, requests: Requests, chosen: Tensor) -> Tensor:
    device = device_of(network)
    parts = chosen.split(_SCORED_AT_ONCE)
    with torch.no_grad():
        scored = [network(*(given[part].to(device) for given in requests[:3])) for part in parts]
    return torch.cat(scored).cpu()


def softmax_losses(logits: Tensor) -> Tensor:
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
        return softmax_losses(network(history, rows, features) + offsets).mean()

    def checked_loss() -> float:
        logits = logits_of(network, requests, checked)
        return float(softmax_losses(logits + requests.offsets[checked]).mean())

    steps = schedule(len(trained) * _GROUP // 2, seconds)
    return fit("training xDeepFM", network, batch_loss, checked_loss, steps)
