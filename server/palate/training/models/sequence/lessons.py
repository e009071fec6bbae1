"""Teaches the user model, with no labels, to tell each next like from the steps before it."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from palate.bundle.sequences import LENGTH
from palate.training.loop import Fitted, Schedule, device_of, fit, fit_and_anneal
from palate.training.models.sequence.network import SequenceNet

Places = NDArray[np.int64]
_BATCH_STEPS = 256, 2048  # at least and at most
_NEGATIVES = 512
_SCHEDULE = Schedule(0, 0, rate=8e-3, patience=4, least_gain=0.001, decay=0.05, warm_up=50)
_LABEL = "the user model"
_MOST_EPOCHS = 40  # at each rate
_MOST_CHECKED = 3000


class Sequences(NamedTuple):
    """Every user's steps, end to end."""

    steps: NDArray[np.int32]
    liked: NDArray[np.bool_]  # the steps that are to be foretold
    starts: Places
    ends: Places


class _Windows(NamedTuple):
    starts: Places  # of their users
    firsts: Places
    ends: Places

    def some(self, chosen: Any) -> "_Windows":
        return _Windows(self.starts[chosen], self.firsts[chosen], self.ends[chosen])

    def places(self) -> tuple[Places, NDArray[np.bool_]]:
        """Padded on the right, where no real step can see it, and which of them are real."""
        places = self.firsts[:, None] + np.arange((self.ends - self.firsts).max())
        return np.minimum(places, self.ends[:, None] - 1), places < self.ends[:, None]

    def pasts(self) -> tuple[Places, Places]:
        """Each window's number beside each place in its user's history, up to its end."""
        sizes = self.ends - self.starts
        numbers = np.repeat(np.arange(len(sizes)), sizes)
        return numbers, (self.ends - sizes.cumsum())[numbers] + np.arange(sizes.sum())


def teach(
    net: SequenceNet,
    sequences: Sequences,
    repeats: bool,
    seconds: float,
    random: np.random.Generator,
) -> Fitted:
    """The loss that it returns is minus the NDCG of some users' last likes, which it holds out."""
    steps, liked, starts, ends = sequences
    lasts = np.maximum.reduceat(np.where(liked, np.arange(len(liked)), 0), starts)
    checked = np.flatnonzero(lasts)
    checked = checked[: min(-(-len(checked) // 3), _MOST_CHECKED)]
    ends = np.where(np.isin(np.arange(len(ends)), checked), lasts, ends)
    windows = _Windows(starts, np.maximum(ends - LENGTH, starts), ends).some(checked)
    teacher = _Teacher(net, sequences._replace(ends=ends), repeats, random)
    likes_an_item = liked.sum() / len(np.unique(steps[liked, 0]))
    net.dropout.p = float(np.interp(np.log10(likes_an_item), (1, 2.5), (0.45, 0.15)))
    epoch = len(liked) // teacher.batch + 1
    schedule = _SCHEDULE._replace(
        steps=_MOST_EPOCHS * epoch, check_every=max(2 * epoch, 100), seconds=seconds
    )
    return fit_and_anneal(_LABEL, net, teacher.next_loss, lambda: -teacher.ndcg(windows), schedule)


def teach_more(
    net: SequenceNet,
    sequences: Sequences,
    repeats: bool,
    seconds: float,
    random: np.random.Generator,
    batches: int,
) -> None:
    """Gently, with nothing held out, so the last weights are the ones kept."""
    schedule = _SCHEDULE._replace(
        steps=batches, check_every=batches, rate=3e-3, seconds=seconds, anneal=True
    )
    teacher, countdown = _Teacher(net, sequences, repeats, random), count(0, -1)
    fit(_LABEL, net, teacher.next_loss, lambda: next(countdown), schedule)


class _Teacher:
    def __init__(
        self, net: SequenceNet, sequences: Sequences, repeats: bool, random: np.random.Generator
    ) -> None:
        self._net, self._sequences, self._repeats, self._random = net, sequences, repeats, random
        self._tokens = sequences.steps[:, 0].copy()
        self.batch = int(np.clip(len(self._tokens) // 64, *_BATCH_STEPS))
        weights = np.sqrt(np.bincount(self._tokens[sequences.liked], minlength=net.item_count) + 1)
        self._chances = np.minimum(_NEGATIVES * weights / weights.sum(), 1)
        self._batches = self._epochs()

    def _epochs(self) -> Iterator[_Windows]:
        """Each epoch cuts long histories elsewhere. A batch's windows are of like lengths."""
        (*_, starts, lasts), random = self._sequences, self._random
        pieces = -(-(lasts - starts - 1) // LENGTH)
        users = np.repeat(np.arange(len(pieces)), pieces)
        back = np.arange(len(users)) - (pieces.cumsum() - pieces)[users]
        while True:
            shifts = random.integers(LENGTH, size=len(pieces))[users] * (back > 0)
            ends = lasts[users] - 1 - back * LENGTH + shifts
            windows = _Windows(starts[users], np.maximum(ends - LENGTH, starts[users]), ends)
            sizes = ends - windows.firsts
            order = np.argsort(sizes * random.uniform(0.8, 1.25, len(sizes)))
            groups = np.split(order, np.diff(sizes[order].cumsum() // self.batch).nonzero()[0] + 1)
            for number in random.permutation(len(groups)):
                yield windows.some(groups[number])

    def next_loss(self) -> torch.Tensor:
        """A softmax over the liked item and a sample that the batch shares, weighted to be fair."""
        windows = next(self._batches)
        net, tensor, (places, real) = self._net, self._tensor, windows.places()
        asked = real & self._sequences.liked[places + 1]
        states = net(tensor(self._sequences.steps[places]))[tensor(asked)]
        places, wanted = places[asked], self._tokens[places[asked] + 1]
        others = np.flatnonzero(self._random.random(net.item_count) < self._chances)
        columns = np.full(len(net.content), len(others))  # the last is for all that are not drawn
        columns[others] = np.arange(len(others))
        barred = np.zeros((len(wanted), len(others) + 1), bool)
        if not self._repeats:  # no feed shows what the user has had, so that need not be learned
            numbers, past = (values[::-1] for values in windows.pasts())
            first_had = np.full((len(asked), len(others) + 1), len(self._tokens), np.int32)
            first_had[numbers, columns[self._tokens[past]]] = past
            barred = first_had[asked.nonzero()[0]] <= places[:, None].astype(np.int32)
        barred[np.arange(len(wanted)), columns[wanted]] = True
        fairness = tensor(-np.log(self._chances[others], dtype=np.float32))
        logits = torch.addmm(fairness, states, net.vectors(tensor(others)).T)
        own = (states * net.vectors(tensor(wanted))).sum(1, keepdim=True)
        logits = torch.cat([own, logits.masked_fill_(tensor(barred[:, :-1]), -40)], 1)
        return -functional.log_softmax(logits, 1)[:, 0].sum() / max(len(wanted), 1)

    def ndcg(self, windows: _Windows) -> float:
        """Of the like after each window, among all items."""
        net, tensor, gains = self._net, self._tensor, []
        items = net.vectors(tensor(np.arange(net.item_count)))
        order = np.argsort(windows.ends - windows.firsts)
        for some in map(windows.some, np.array_split(order, len(order) // 128 + 1)):
            each = np.arange(len(some.ends))
            states = net(tensor(self._sequences.steps[some.places()[0]]))
            scores = (states[each, some.ends - some.firsts - 1] @ items.T).cpu().numpy()
            own = scores[each, self._tokens[some.ends]]
            if not self._repeats:
                numbers, past = some.pasts()
                had = self._tokens[past] < net.item_count
                scores[numbers[had], self._tokens[past[had]]] = -np.inf
            gains.append(1 / np.log2(2 + np.count_nonzero(scores > own[:, None], axis=1)))
        return float(np.concatenate(gains).mean())

    def _tensor(self, values: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(values).to(device_of(self._net))
