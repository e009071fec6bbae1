"""xDeepFM's fields: the ranker's features in bins, and the labels of the item and the likes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from palate.training.models.second_pass.network import Network
from palate.training.models.second_pass.xdeepfm import XDeepFM, field_values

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


class FieldNetwork(Network):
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
        self.columns = nn.Buffer(torch.tensor(columns, dtype=torch.long))
        self.edges = nn.Buffer(torch.from_numpy(edges))
        self.firsts = nn.Buffer(torch.arange(len(columns)) * (_BINS + 1))
        self.labels = nn.Buffer(torch.tensor(codes).T.contiguous())
        within = torch.arange(_LATEST[-1]) < torch.tensor(_LATEST)[:, None]
        self.windows = nn.Buffer(within / within.sum(1, keepdim=True))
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
