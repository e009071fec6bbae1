"""Runs the neural model that takes a second look at the trees' best candidates."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.onnx_models import open_model

HISTORY = 120
CANDIDATES = 32
MODEL_FILE = "model.onnx"
FACTS_FILE = "facts.json"
RIPPLES_FILE = "ripples.npy"
NAMES_FILE = "names.npy"


class Facts(NamedTuple):
    model: str
    items: int  # it knows the rows below this, which stands for any other
    weight: float
    shrink: float  # the part of the trees' score that the model's replaces


class Ripple(NamedTuple):
    """A path that starts at a liked item. Each triple points the way that it does in the graph."""

    triples: tuple[tuple[str, str, str], ...]
    weight: float  # what it adds to the model's logit


class SecondPass:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self.facts = Facts(**json.loads((folder / FACTS_FILE).read_bytes()))
        self._session = open_model(folder / MODEL_FILE, 1)
        # The export drops the inputs that a model does not read.
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._ripples = self._names = None
        if (folder / RIPPLES_FILE).exists():
            self._ripples = np.load(folder / RIPPLES_FILE, mmap_mode="r")
            self._names = np.load(folder / NAMES_FILE, mmap_mode="r")

    def adjust(
        self,
        history: list[int],
        rows: NDArray[np.int32],
        features: NDArray[np.float32],
        scores: NDArray[np.float32],
        count: int,
    ) -> None:
        """Changes the best of `scores[:count]`, and keeps their mean.

        `history` has the latest like first, and `features` is (feature, stride).
        """
        rest = max(count - CANDIDATES, 0)
        best = scores[:count].argpartition(rest)[rest:] if rest else np.arange(count)
        best = best[(rows[best] < self.facts.items) & np.isfinite(scores[best])]
        if len(best) > 1:
            filled = best.take(np.arange(CANDIDATES), mode="clip")
            logits = self.logits(history, rows[filled], features, filled)[: len(best)]
            change = self.facts.weight * logits - self.facts.shrink * scores[best]
            scores[best] += change - change.sum() / len(best)

    def logits(
        self,
        history: list[int],
        rows: NDArray[np.int32],
        features: NDArray[np.float32],
        places: NDArray[np.intp],
    ) -> NDArray[np.float32]:
        """For exactly CANDIDATES known rows, which have these places in `features`."""
        inputs: dict[str, NDArray[np.number]] = {"history": self._padded(history)}
        inputs["rows"] = rows[None].astype(np.int64)
        if "features" in self._inputs:
            inputs["features"] = features.T[places][None]
        return self._session.run(["logits"], {name: inputs[name] for name in self._inputs})[0][0]

    def paths(self, history: list[int], row: int, most: int = 3) -> list[Ripple]:
        """RippleNet's paths that speak most for an item, the strongest first."""
        if self._ripples is None or self._names is None or not 0 <= row < self.facts.items:
            return []
        liked = self._padded(history)
        inputs = {"history": liked, "rows": np.full((1, CANDIDATES), row, np.int64)}
        weights = self._session.run(["paths"], inputs)[0][0, 0]  # (hops, likes, paths an item)
        found: dict[tuple[tuple[str, str, str], ...], float] = {}
        for hop, place, path in np.argwhere(weights > 0):
            names = self._names[self._ripples[liked[0, place], : hop + 1, path]]
            triples = tuple((h.decode(), r.decode(), t.decode()) for h, r, t in names)
            found[triples] = found.get(triples, 0) + float(weights[hop, place, path])
        return sorted(map(Ripple._make, found.items()), key=lambda path: -path.weight)[:most]

    def _padded(self, history: list[int]) -> NDArray[np.int64]:
        liked = np.full((1, HISTORY), self.facts.items, np.int64)
        liked[0, : len(history)] = history[:HISTORY]
        return np.minimum(liked, self.facts.items)


def load_second_pass(folder: Path) -> SecondPass | None:
    return SecondPass(folder) if (folder / FACTS_FILE).exists() else None
