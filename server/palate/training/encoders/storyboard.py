"""Trains the small transformer that makes one vector of a clip's frames."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from palate._ext.tables import DIMENSIONS
from palate.encoders.storyboard import STORYBOARD_FILE
from palate.records import Halves
from palate.training.loop import Schedule, device_of, seeded
from palate.training.pairs import Pairs, Places, fit_pairs
from palate.training.tracing import traced

_WIDTH = 64
_LAYERS = 2
_BATCH = 64
_SCHEDULE = Schedule(steps=1200, check_every=50, rate=2e-3, decay=0.05, warm_up=20)


class _Storyboard(nn.Module):
    """It starts as the mean frame, and learns which frames matter and what their order adds."""

    def __init__(self, frames: Halves) -> None:
        super().__init__()
        count, length = frames.shape[1:]
        sample = torch.from_numpy(frames[:1000].reshape(-1, length)).float()
        self.mean = nn.Buffer(sample.mean(0))
        self.spread = max((sample - self.mean).norm(dim=1).mean().item(), 1e-3)
        self.down = nn.Linear(length, _WIDTH)
        nn.init.normal_(self.down.weight, std=0.3)
        self.positions = nn.Parameter(0.1 * torch.randn(count, _WIDTH))
        layer = nn.TransformerEncoderLayer(_WIDTH, 4, 2 * _WIDTH, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, _LAYERS, enable_nested_tensor=False)
        self.heed, self.up = nn.Linear(_WIDTH, 1, bias=False), nn.Linear(_WIDTH, length, bias=False)
        nn.init.zeros_(self.heed.weight)
        nn.init.zeros_(self.up.weight)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        states = self.layers(self.down((frames - self.mean) / self.spread) + self.positions)
        pooled = (self.heed(states).softmax(1) * frames).sum(1)
        return pooled + self.up(states.mean(1)) * self.spread / _WIDTH


class _Headed(nn.Module):
    """With a linear net on top, as item2vec will be."""

    def __init__(self, frames: Halves) -> None:
        super().__init__()
        self._frames, self.storyboard = frames, _Storyboard(frames)
        self.head = nn.Linear(frames.shape[2], DIMENSIONS, bias=False)
        nn.init.normal_(self.head.weight, std=DIMENSIONS**-0.5)

    def forward(self, places: Places) -> torch.Tensor:
        frames = torch.from_numpy(self._frames[places]).to(device_of(self)).float()
        return functional.normalize(self.head(self.storyboard(frames) - self.storyboard.mean))


def train_storyboard(
    frames: Halves, pairs: Pairs, folder: Path, random: np.random.Generator
) -> None:
    """Frames are (clips, frames, length), and pairs are places in them."""
    with seeded():
        net = _Headed(frames)
    fit_pairs("the video transformer", net, pairs, _BATCH, _SCHEDULE, random)
    example = {"frames": torch.zeros(1, *frames.shape[1:])}
    (folder / STORYBOARD_FILE).write_bytes(traced(net.storyboard, example, ["vector"]))
