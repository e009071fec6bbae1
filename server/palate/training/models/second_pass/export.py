"""Writes a trained second pass as the files that `bundle.second_pass` reads."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from palate.bundle import second_pass as served
from palate.training.models.second_pass.network import Network
from palate.training.models.second_pass.ripplenet import RippleNet
from palate.training.tracing import traced


class _Explaining(torch.nn.Module):
    def __init__(self, network: RippleNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, history: Tensor, rows: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.explained(history, rows)


def export(network: Network, facts: served.Facts, features: int, folder: Path) -> None:
    """The network must have done its precomputing."""
    example = {
        "history": torch.zeros(1, served.HISTORY, dtype=torch.long),
        "rows": torch.zeros(1, served.CANDIDATES, dtype=torch.long),
        "features": torch.zeros(1, served.CANDIDATES, features),
    }
    if isinstance(network, RippleNet):
        model = traced(_Explaining(network).eval(), example, ["logits", "paths"])
    else:
        model = traced(network, example, ["logits"])
    (folder / served.MODEL_FILE).write_bytes(model)
    (folder / served.FACTS_FILE).write_text(json.dumps(facts._asdict()))


def export_paths(
    network: RippleNet, entities: Sequence[str], relations: Sequence[str], folder: Path
) -> None:
    """Each item's triples as places in one list of names, with inverses turned back."""
    ripples = network.ripples.clip(0)
    ripples = np.where(ripples[..., 1:2] % 2, ripples[..., ::-1], ripples)
    ripples[..., 1] = ripples[..., 1] // 2 + len(entities)
    used, places = np.unique(ripples, return_inverse=True)
    names = [*entities, *relations, ""]
    np.save(folder / served.RIPPLES_FILE, places.reshape(ripples.shape).astype(np.int32))
    np.save(folder / served.NAMES_FILE, np.array([names[name].encode() for name in used.tolist()]))
