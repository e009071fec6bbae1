"""Teaches one HURA network on runs of users' queries, and judges it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from palate.bundle.inference import (
    FIRST_WORD,
    QUERY_WORDS,
    WordNumbers,
)
from palate.state.queries import MAX_QUERIES
from palate.training.loop import Schedule, device_of, fit, seeded
from palate.training.models.hura.network import Hura, ServedHura

_LEAST_CHECKED = 600
_BATCH = 64
_EPOCHS = 60
_TRUSTS = np.linspace(0.1, 1.5, 29).tolist()

Classes = NDArray[np.intp]


class Labelled(NamedTuple):
    queries: list[WordNumbers]
    classes: Classes

    def some(self, places: NDArray[np.intp]) -> "Labelled":
        return Labelled([self.queries[place] for place in places], self.classes[places])

    def latest(self) -> "Labelled":
        """What their profiles hold."""
        return self._replace(queries=[own[-MAX_QUERIES:] for own in self.queries])

    def stretches(self, random: np.random.Generator) -> "Labelled":
        """A run of each user's queries, often as short as a newcomer's."""
        counts = np.array([len(own) for own in self.queries])
        lengths = np.minimum(counts, (4 * MAX_QUERIES) ** random.random(len(counts))).astype(int)
        lengths = lengths.clip(max=MAX_QUERIES)
        runs = zip(self.queries, random.integers(counts - lengths + 1), lengths, strict=True)
        return self._replace(queries=[own[first : first + length] for own, first, length in runs])


def macro_f1(truth: Classes, guessed: Classes) -> float:
    """Over the classes that occur in the truth."""
    counts = np.bincount(truth)
    hits = np.bincount(truth[truth == guessed], minlength=len(counts))
    guesses = np.bincount(guessed, minlength=len(counts))[: len(counts)]
    return float((2 * hits[counts > 0] / (counts + guesses)[counts > 0]).mean())


def padded(queries: Sequence[WordNumbers]) -> torch.Tensor:
    words = np.zeros((len(queries), max(map(len, queries)), QUERY_WORDS), np.int32)
    for row, own in zip(words, queries, strict=True):
        row[: len(own)] = own
    return torch.from_numpy(words[..., : np.count_nonzero(words.any(axis=(0, 1)))])


def train_network(
    label: str,
    trained: Labelled,
    checked: Labelled,
    words: int,
    priors: torch.Tensor,
    seconds: float,
) -> ServedHura:
    random = np.random.default_rng(0)
    with seeded():
        model = Hura(FIRST_WORD + words, priors)
    count = len(checked.classes)  # of few users, several stretches each steady the calibration
    checked = checked.some(np.arange(max(count, _LEAST_CHECKED)) % count).stretches(random)

    def batch_loss() -> torch.Tensor:
        batch = trained.some(random.integers(len(trained.classes), size=_BATCH)).stretches(random)
        return _losses(model, _evidence(model, batch), batch).mean()

    def calibrated() -> tuple[float, float]:
        """The least loss, and its trust: a network grows too sure before it stops learning."""
        evidence = _evidence(model, checked)
        return min((float(_losses(model, evidence * t, checked).mean()), t) for t in _TRUSTS)

    epoch = len(trained.classes) // _BATCH + 1
    schedule = Schedule(
        max(_EPOCHS * epoch, 300), min(max(epoch, 25), 300), 3e-3, 4, 0.002, 0.1, seconds=seconds
    )
    fit(label, model, batch_loss, lambda: calibrated()[0], schedule)
    with torch.no_grad():
        return ServedHura(model, calibrated()[1]).eval()


@torch.no_grad()
def judged(served: ServedHura, users: Labelled) -> tuple[float, float, bool]:
    """Macro-F1, that of the majority class, and whether the model's gain is beyond luck."""
    model = served.model
    evidence = _evidence(model, users) * served.trust
    score = macro_f1(users.classes, (evidence + model.log_priors).argmax(1).numpy())
    blind = macro_f1(users.classes, np.full_like(users.classes, int(model.log_priors.argmax())))
    gains = _losses(model, evidence * 0, users) - _losses(model, evidence, users)
    return score, blind, score > blind and bool(gains.mean() > 2 * gains.std() / len(gains) ** 0.5)


def _evidence(model: Hura, users: Labelled) -> torch.Tensor:
    batches = (
        users.queries[at : at + 4 * _BATCH] for at in range(0, len(users.queries), 4 * _BATCH)
    )
    return torch.cat([model(padded(batch).to(device_of(model)))[0] for batch in batches])


def _losses(model: Hura, evidence: torch.Tensor, users: Labelled) -> torch.Tensor:
    classes = torch.from_numpy(users.classes).to(evidence.device)
    return cross_entropy(evidence + model.log_priors, classes, reduction="none")
