"""Filtered link prediction: where a held-out triple's head and tail rank among the entities."""

from collections.abc import Callable
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from palate.training.models.material import Triples

Scores = Callable[[Tensor, Tensor, Tensor], Tensor]  # as TripleScorer.forward

HEAD, RELATION, TAIL = range(3)
_PAIRS_AT_ONCE = 1 << 16
_TRIPLES_AT_ONCE = 64


class LinkMetrics(NamedTuple):
    mrr: float
    hits_at_1: float
    hits_at_10: float
    mean_rank: float
    triples: int
    candidates: int

    def __str__(self) -> str:
        return (
            f"filtered MRR {self.mrr:.3f}, Hits@1 {self.hits_at_1:.3f}, Hits@10 "
            f"{self.hits_at_10:.3f}, mean rank {self.mean_rank:,.0f} among {self.candidates:,} "
            f"entities, on {self.triples:,} held-out triples"
        )


def split_off(triples: Triples, count: int, random: np.random.Generator) -> tuple[Triples, Triples]:
    """The rest, and up to `count` triples whose entities and relation stay in the rest."""
    triples = triples[random.permutation(len(triples))]
    needed = np.zeros(len(triples), bool)
    needed[np.unique(triples[:, ::2], return_index=True)[1] // 2] = True
    needed[np.unique(triples[:, RELATION], return_index=True)[1]] = True
    held = random.permutation(np.flatnonzero(~needed))[:count]
    return np.delete(triples, held, axis=0), triples[held]


def contrasted(scores: Scores, groups: Tensor, side: int, others: Tensor) -> tuple[Tensor, Tensor]:
    """The scores of triples [groups, n, 3], each group of one relation, as [groups, n, 1];
    and with each of `others` [groups, m] on one side, as [groups, n, m]."""
    heads, relations, tails = groups[..., HEAD], groups[:, 0, RELATION], groups[..., TAIL]
    if side == TAIL:
        pairs = scores(heads, relations, torch.cat([tails, others], 1))
    else:
        pairs = scores(torch.cat([heads, others], 1), relations, tails).mT
    return pairs.diagonal(dim1=1, dim2=2)[..., None], pairs[..., groups.shape[1] :]


class LinkPrediction:
    """`known` has every true triple, the held-out ones too. None of them counts as a rival."""

    def __init__(self, held: Triples, known: Triples, candidates: NDArray[np.int32]) -> None:
        self._held = torch.from_numpy(held).long()
        self._candidates = torch.from_numpy(candidates).long()
        self._rivals = {side: _rivals(held, known, candidates, side) for side in (HEAD, TAIL)}
        self._groups = [
            group
            for relation in self._held[:, RELATION].unique()
            for group in torch.where(self._held[:, RELATION] == relation)[0].split(_TRIPLES_AT_ONCE)
        ]
        # A run that is cut short must not favour the first relations.
        np.random.default_rng(0).shuffle(self._groups)

    @torch.no_grad()
    def measure(
        self, scores: Scores, device: torch.device | str = "cpu", seconds: float = inf
    ) -> LinkMetrics:
        """Over fewer triples, if the seconds run out."""
        deadline, found = monotonic() + seconds, []
        for group in self._groups:
            found += [self._ranks(scores, group, side, device) for side in (HEAD, TAIL)]
            if monotonic() > deadline:
                break
        ranks = torch.cat(found).double().numpy()
        means = (float(np.mean(each)) for each in (1 / ranks, ranks <= 1, ranks <= 10, ranks))
        return LinkMetrics._make((*means, len(ranks) // 2, len(self._candidates)))

    def _ranks(
        self, scores: Scores, group: Tensor, side: int, device: torch.device | str
    ) -> Tensor:
        triples, ranks = self._held[None, group].to(device), torch.ones(len(group))
        width = _PAIRS_AT_ONCE // len(group)
        for others, rivals in zip(
            self._candidates.split(width), self._rivals[side][group].split(width, 1), strict=True
        ):
            true, false = contrasted(scores, triples, side, others[None].to(device))
            # A tie counts half. A score that is no number loses.
            ahead = ~(false <= true) + (false == true) / 2
            ranks += (ahead[0].cpu() * rivals).sum(1)
        return ranks


def _rivals(held: Triples, known: Triples, candidates: NDArray[np.int32], side: int) -> Tensor:
    """For each held-out triple, which candidates make a false one on that side."""

    def questions(triples: Triples) -> NDArray[np.int64]:
        return triples[:, TAIL - side].astype(np.int64) << 32 | triples[:, RELATION]

    asked, rows = np.unique(questions(held), return_inverse=True)
    answers = known[np.isin(questions(known), asked) & np.isin(known[:, side], candidates)]
    order = np.argsort(candidates)
    columns = order[np.searchsorted(candidates, answers[:, side], sorter=order)]
    rivals = np.ones((len(asked), len(candidates)), bool)
    rivals[np.searchsorted(asked, questions(answers)), columns] = False
    return torch.from_numpy(rivals[rows])
