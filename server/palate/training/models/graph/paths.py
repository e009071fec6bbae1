"""Writes each item's edges as `bundle.paths` reads them."""

from pathlib import Path

import numpy as np

from palate.bundle.paths import EDGES_FILE, NAMES_FILE
from palate.records import Mask
from palate.training.models.material import Graph, Triples

_EDGES = 16
_NAME_CHARACTERS = 60
_PERSONAL_SHARE = 0.1


def save_paths(graph: Graph, items: int, folder: Path) -> None:
    triples = graph.triples
    if graph.implied:  # authors are people, and attributes may be the operator's own business
        triples = triples[np.array([name == "category" for name in graph.relations])[triples[:, 1]]]
    triples = np.unique(np.concatenate([triples, triples[:, ::-1]]), axis=0)
    triples = triples[(triples[:, 0] < items) & (triples[:, 0] != triples[:, 2])]
    uses = np.bincount(triples[:, 2], minlength=len(graph.entities))
    private = _private(graph, triples[triples[:, 2] >= items])
    triples = triples[(triples[:, 2] < items) | ((uses > 1) & ~private)[triples[:, 2]]]
    triples = triples[np.lexsort((uses[triples[:, 2]], triples[:, 0]))]
    places = np.arange(len(triples)) - np.searchsorted(triples[:, 0], triples[:, 0])
    (heads, relations, tails), places = triples[places < _EDGES].T, places[places < _EDGES]
    named = np.unique(tails[tails >= items])
    tails = np.where(tails < items, tails, items + np.searchsorted(named, tails))
    edges = np.full((items, _EDGES, 2), -1, np.int32)
    edges[heads, places] = np.column_stack([tails, items + len(named) + relations])
    names = [*[""] * items, *(graph.entities[entity] for entity in named), *graph.relations]
    np.save(folder / EDGES_FILE, edges)
    np.save(folder / NAMES_FILE, np.array([name[:_NAME_CHARACTERS].encode() for name in names]))


def _private(graph: Graph, triples: Triples) -> Mask:
    """A relation that often leads to known people also leads to deleted and unknown ones."""
    private = np.array([name in graph.private for name in graph.entities])
    relations, tails = np.unique(triples[:, 1:], axis=0).T
    personal = np.bincount(relations, private[tails]) >= _PERSONAL_SHARE * np.bincount(relations)
    private[tails[personal[relations]]] = True
    return private
