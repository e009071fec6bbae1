"""Trains any of the seven scorers on a graph, and measures it by link prediction."""

from time import monotonic
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from palate.config import GraphModel
from palate.errors import InputError
from palate.progress import Say
from palate.records import Floats
from palate.training.loop import Schedule, device_of, fit, seeded
from palate.training.models.graph.link_prediction import (
    HEAD,
    RELATION,
    TAIL,
    LinkMetrics,
    LinkPrediction,
    contrasted,
    split_off,
)
from palate.training.models.graph.scores import SCORERS, TripleScorer
from palate.training.models.material import Graph, Triples

_GROUP = 16  # triples of one relation, which share their corruptions
_CORRUPTIONS = 32
_EPOCHS = 60
_LEAST_STEPS = 200
_CHECKS = 10
_LEAST_HELD, _MOST_HELD = 10, 500
_CHECKED_CANDIDATES, _MEASURED_CANDIDATES = 2000, 10_000


class GraphEmbedding(NamedTuple):
    entities: Floats  # within the unit ball; zeros for one that is in no triple
    metrics: LinkMetrics | None  # None when too few triples can be held out


def fit_graph_embedding(
    name: GraphModel, graph: Graph, seconds: float, say: Say, dimensions: int = 64
) -> GraphEmbedding:
    if not len(graph.triples):
        raise InputError(
            f"{name} has no graph to learn from, as no two items share an author, a category or "
            "an attribute; import items that do, or triples with `palate import --graph FILE`"
        )
    deadline, random = monotonic() + seconds, np.random.default_rng(0)
    triples, sizes = graph.triples, (len(graph.entities), len(graph.relations), dimensions)
    linked = _linked(triples)
    candidates = random.permutation(linked).astype(np.int32)
    rest, held = split_off(triples, min(len(triples) // 10, 2 * _MOST_HELD), random)
    if len(held) < 2 * _LEAST_HELD:
        model, metrics = train_scorer(name, sizes, triples, None, deadline - monotonic()), None
    else:
        validation = LinkPrediction(held[::2], triples, candidates[:_CHECKED_CANDIDATES])
        test = LinkPrediction(held[1::2], triples, candidates[:_MEASURED_CANDIDATES])
        model = train_scorer(name, sizes, rest, validation, 0.75 * (deadline - monotonic()))
        metrics = test.measure(model, seconds=0.4 * (deadline - monotonic()))
        # The held-out triples may be most of what is known of their entities.
        if (left := deadline - monotonic()) >= 0.1 * seconds:
            _train(name, model, triples, None, 0.6 * left, share=0.15)
    say(f"{name} on {len(triples):,} triples: {metrics or 'too few to hold out and measure'}.")
    entities = np.zeros((len(graph.entities), dimensions), np.float32)
    entities[linked] = model.vectors(torch.from_numpy(linked)).detach().numpy()
    return GraphEmbedding(entities, metrics)


def train_scorer(
    name: GraphModel,
    sizes: tuple[int, int, int],
    triples: Triples,
    validation: LinkPrediction | None,
    seconds: float,
) -> TripleScorer:
    """`sizes` are the entities, relations and dimensions."""
    deadline = monotonic() + seconds
    with seeded():
        model = SCORERS[name](*sizes)
    if name == "transr":
        start = train_scorer("transe", sizes, triples, validation, seconds / 2)
        model.load_state_dict(start.state_dict(), strict=False)
    _train(name, model, triples, validation, deadline - monotonic())
    return model


class TripleLoss:
    """Each call gives the model's loss on a new batch of about `batch` triples."""

    def __init__(self, model: TripleScorer, triples: Triples, batch: int = 1024) -> None:
        self._model, self._groups = model, max(batch // _GROUP, 1)
        self._triples = torch.from_numpy(triples[np.argsort(triples[:, RELATION])]).long()
        self._entities = torch.from_numpy(_linked(triples))
        self._counts = self._triples[:, RELATION].bincount()
        self._starts = self._counts.cumsum(0) - self._counts
        self._head_chances = torch.from_numpy(head_chances(triples))

    def __call__(self) -> Tensor:
        relations = self._triples[torch.randint(len(self._triples), (self._groups,)), RELATION]
        places = torch.randint(1 << 62, (self._groups, _GROUP)) % self._counts[relations, None]
        groups = self._triples[self._starts[relations, None] + places]
        at_head = torch.rand(self._groups) < self._head_chances[relations]
        sides = ((groups[at_head], HEAD), (groups[~at_head], TAIL))
        return torch.cat([self._losses(own, side) for own, side in sides if len(own)]).mean()

    def _losses(self, groups: Tensor, side: int) -> Tensor:
        model, device = self._model, device_of(self._model)
        others = self._entities[torch.randint(len(self._entities), (len(groups), _CORRUPTIONS))]
        scores = contrasted(model, groups.to(device), side, others.to(device))
        true, false = (model.sharpness * (each + model.margin) for each in scores)
        losses = functional.softplus(-true) + functional.softplus(false)
        # Most corruptions are soon obvious, so the plausible ones weigh more.
        return (losses * false.detach().softmax(-1)).sum(-1)


def head_chances(triples: Triples) -> Floats:
    """Bernoulli corruption: for each relation, tails per head over that plus heads per tail."""
    relations = triples[:, RELATION].astype(np.int64)
    pairs = (np.sort(relations << 32 | triples[:, side]) for side in (HEAD, TAIL))
    heads, tails = (np.bincount(each >> 32, np.diff(each, prepend=-1) > 0) for each in pairs)
    return (tails / np.maximum(heads + tails, 1)).astype(np.float32)


def _linked(triples: Triples) -> NDArray[np.intp]:
    return np.flatnonzero(np.bincount(triples[:, ::2].ravel()))


def _train(
    name: str,
    model: TripleScorer,
    triples: Triples,
    validation: LinkPrediction | None,
    seconds: float,
    share: float = 1.0,
) -> None:
    """With `share` of the usual steps and rate."""
    deadline = monotonic() + seconds
    # Every step updates every entity, so a larger graph needs a larger batch to be worth it.
    largest = min(max(model.entities.num_embeddings // 16, 1024), 8192)
    batch = min(max(len(triples) // 16, 256), largest)
    steps = int(share * max(_EPOCHS * len(triples) // batch, _LEAST_STEPS))
    loss = TripleLoss(model, triples, batch)

    def checked_loss() -> float:
        if validation:
            return -validation.measure(model, device_of(model)).mrr
        with seeded():
            return float(loss())

    left = max(deadline - monotonic(), 1e-3)
    schedule = Schedule(
        steps, steps // _CHECKS, model.rate * share**0.5, 4, 0.0, seconds=left, anneal=True
    )
    fit(name, model, loss, checked_loss, schedule)
