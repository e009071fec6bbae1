"""The knowledge graph: the imported one, or else the one that the items' own fields imply."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import isfinite

import numpy as np

from palate.bundle.schema import number_in
from palate.errors import InputError
from palate.ingest.rules import quoted
from palate.ingest.spellings import is_absent
from palate.records import Item, keys_of
from palate.training.attributes import Survey
from palate.training.dataset import Dataset
from palate.training.models.material import Graph, Triples

MAX_TRIPLES = 2_000_000
MAX_RELATIONS = 1000  # TransR and NTN keep matrices for each
_MAX_HOPS = 4
_MAX_ATTRIBUTES = 32
_MAX_CATEGORIES = 32
_BANDS = 8


def build_graph(items: list[Item], dataset: Dataset) -> Graph:
    graph = _imported(items, dataset) if dataset.triples else _implied(items)
    return _bounded(graph, len(items))


def _imported(items: list[Item], dataset: Dataset) -> Graph:
    entities = {item.item_id: row for row, item in enumerate(items)}
    relations: dict[str, int] = {}
    triples = _table(
        (
            entities.setdefault(head, len(entities)),
            relations.setdefault(relation, len(relations)),
            entities.setdefault(tail, len(entities)),
        )
        for head, relation, tail in dataset.triples
    )
    if items and triples[:, ::2].min() >= len(items):
        head, _, _ = next(iter(dataset.triples))
        raise InputError(
            f"no head or tail of the imported graph, such as {quoted(head)}, "
            f"is the id of an item, such as {quoted(items[0].item_id)}; name items by their ids, "
            "and import it again with --replace-graph"
        )
    others = (dataset.items.get(name) or Item(name) for name in list(entities)[len(items) :])
    names, rest = list(map(_name, (*items, *others))), list(entities)[len(items) :]
    known = {item.author_id for item in dataset.items.values()} | dataset.items.keys()
    users = np.concatenate([dataset.events()["user"], [*dataset.users, *dataset.relations, 0]])
    is_user = np.isin(keys_of(rest), users)
    private = frozenset(
        names[entities[name]]
        for name, user in zip(rest, is_user, strict=True)
        if user or name in known
    )
    return Graph(triples, names, list(relations), False, private)


def _implied(items: list[Item]) -> Graph:
    facts = list(_facts(items))
    # A value that one item has links it to nothing.
    shared = [fact for fact, count in Counter(fact for _, fact in facts).items() if count > 1]
    tails = {fact: place for place, fact in enumerate(shared, len(items))}
    relations = {name: place for place, name in enumerate(dict.fromkeys(r for r, _ in shared))}
    triples = _table((row, relations[fact[0]], tails[fact]) for row, fact in facts if fact in tails)
    names = [*map(_name, items), *(value for _, value in shared)]
    return Graph(triples, names, list(relations), implied=True)


def _facts(items: list[Item]) -> Iterator[tuple[int, tuple[str, str]]]:
    """Each item's row, beside each of its distinct relations and values."""
    survey = Survey(items)
    names = survey.names[:_MAX_ATTRIBUTES]
    bands = {name: _Bands(survey.numbers[name]) for name in names if name in survey.numbers}
    for row, item in enumerate(items):
        own = [("author", item.author_id)]
        own += [("category", category) for category in item.categories[:_MAX_CATEGORIES]]
        for name in names:
            if not is_absent(value := item.attributes.get(name, "")):
                own.append((name, bands[name].of(number_in(value)) if name in bands else value))
        yield from ((row, fact) for fact in dict.fromkeys(own) if fact[1])


class _Bands:
    """Ranges that hold about equal shares of some numbers. With few values, each is its own."""

    def __init__(self, numbers: list[float]) -> None:
        values = self._tops = np.unique(numbers)
        if len(values) > _BANDS:
            shares = np.arange(1, _BANDS + 1) / _BANDS
            self._tops = np.unique(np.quantile(numbers, shares, method="inverted_cdf"))
        bottoms = values[np.append(0, np.searchsorted(values, self._tops[:-1], "right"))]
        self._names = [
            f"{top:.15g}" if bottom == top else f"{bottom:.15g} to {top:.15g}"
            for bottom, top in zip(bottoms, self._tops, strict=True)
        ]

    def of(self, number: float) -> str:
        return self._names[self._tops[:-1].searchsorted(number)] if isfinite(number) else ""


def _bounded(graph: Graph, items: int) -> Graph:
    """Keeps the commonest relations, and then the triples that are fewest hops from an item."""
    triples = graph.triples
    if len(triples) <= MAX_TRIPLES and len(graph.relations) <= MAX_RELATIONS:
        return graph
    commonest = np.argsort(-np.bincount(triples[:, 1]), kind="stable")[:MAX_RELATIONS]
    triples = triples[np.isin(triples[:, 1], commonest)]
    # Hops count from an item's row, so that among equals the popular items keep theirs.
    size = len(graph.entities)
    distances = np.where(np.arange(size) < items, np.arange(size), _MAX_HOPS * size)
    for _ in range(_MAX_HOPS):
        nearer = distances[triples[:, ::2]].min(axis=1)
        np.minimum.at(distances, triples[:, ::2].ravel(), np.repeat(nearer + size, 2))
    triples = triples[np.sort(np.argsort(nearer, kind="stable")[:MAX_TRIPLES])]
    entities = np.union1d(np.arange(items), triples[:, ::2])
    relations, triples[:, 1] = np.unique(triples[:, 1], return_inverse=True)
    triples[:, ::2] = np.searchsorted(entities, triples[:, ::2])
    return graph._replace(
        triples=triples,
        entities=[graph.entities[place] for place in entities],
        relations=[graph.relations[place] for place in relations],
    )


def _table(triples: Iterable[tuple[int, int, int]]) -> Triples:
    return np.fromiter(triples, np.dtype((np.int32, 3)))


def _name(item: Item) -> str:
    return item.title or item.item_id
