"""xDeepFM (Lian et al., KDD 2018): a linear part, a compressed interaction network and a DNN."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from palate.training.loop import Schedule
from palate.training.models.second_pass.network import embedding

DIMENSIONS = 8
BATCH = 2048  # rows
RATE = 0.004
DECAY = 0.1
SPREAD = 0.05


class CIN(nn.Module):
    """Every layer crosses the last one's maps with the fields, one dimension at a time."""

    def __init__(self, fields: int, maps: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Linear(before * fields, after, bias=False)
            for before, after in pairwise([fields, *maps])
        )

    def forward(self, fields: Tensor) -> Tensor:
        """From (rows, fields, dimensions) to every map's sum over the dimensions."""
        first = maps = fields.transpose(1, 2).contiguous()
        *crossing, last = cast(Iterable[nn.Linear], self.layers)
        pooled = []
        for layer in crossing:
            # Weighing the fields before the product keeps it to the size of the few maps.
            weighed = first @ layer.weight.view(-1, first.shape[2]).T
            weighed = weighed.view(*first.shape[:2], -1, maps.shape[2])
            maps = (weighed * maps[:, :, None]).sum(3)
            pooled.append(maps.sum(1))
        # The last maps are only summed, so the sum can come first and spare most of the work.
        pooled.append(last((maps.transpose(1, 2) @ first).flatten(1)))
        return torch.cat(pooled, 1)


class XDeepFM(nn.Module):
    def __init__(
        self, fields: int, maps: Sequence[int] = (8, 16), widths: Sequence[int] = (128, 64)
    ) -> None:
        super().__init__()
        self.cin = CIN(fields, maps)
        self.dnn = nn.Sequential()
        for before, after in pairwise([fields * DIMENSIONS, *widths]):
            self.dnn.extend([nn.Linear(before, after), nn.ReLU()])
        self.output = nn.Linear(sum(maps) + widths[-1], 1)

    def forward(self, values: Tensor) -> Tensor:
        """From (rows, fields, 1 + DIMENSIONS), a linear weight and then a vector, to logits."""
        weights, fields = values.split([1, DIMENSIONS], 2)
        both = torch.cat([self.cin(fields), self.dnn(fields.flatten(1))], 1)
        return weights.sum((1, 2)) + self.output(both)[:, 0]


def field_values(count: int) -> nn.Embedding:
    return embedding(count, 1 + DIMENSIONS, SPREAD)


def schedule(rows: int, seconds: float) -> Schedule:
    every = min(max(rows // BATCH, 5), 100)
    return Schedule(200 * every, every, RATE, 5, 0.0005, DECAY, seconds=seconds)
