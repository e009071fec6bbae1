"""The features' hierarchy: the imported is-a facts, and elsewhere which words go together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from palate._ext.aspects import MAX_NODES
from palate.bundle.aspects.words import Tree, words_of
from palate.bundle.projection import unit
from palate.ingest.columns import plain
from palate.records import Floats, Triple
from palate.training.models.aspects.features import Feature, stem

VIEWS = 3  # leaves, their parents, and all above
_IS_A = {"isa", "kindof", "typeof", "subclassof", "hypernym", "broader"}
_MOST_ANCESTORS = 8
_LEAST_ALIKE = 0.3
_COMMONER = 5.0  # a parent that is not given has so many times the mentions


class Hierarchy(NamedTuple):
    tree: Tree
    order: NDArray[np.intp]  # each node's place among the features
    views: NDArray[np.intp]
    # By feature and node: what a mention of one counts for the other. Praise for shrimp is some
    # praise for seafood only where that was given as a fact.
    credit: Floats


def is_a_facts(triples: Iterable[Triple]) -> dict[str, str]:
    """Each stem's parent, as it was written. Of two parents, the first counts."""
    parents: dict[str, str] = {}
    for head, relation, tail in triples:
        if plain(relation) in _IS_A:
            parents.setdefault(_key(head), tail)
    return parents


def with_ancestors(features: Sequence[Feature], is_a: Mapping[str, str]) -> list[Feature]:
    """As many of the first features as there is room for."""
    found, kept = {_key(feature.name): feature for feature in features}, dict[str, Feature]()
    for feature in features:
        line = {_key(name): Feature(name, ()) for name in _lineage(feature.name, is_a)}
        if len(kept.keys() | line.keys()) <= MAX_NODES:
            kept |= {key: found.get(key, unspelled) for key, unspelled in line.items()}
    return list(kept.values())


def arrange(features: Sequence[Feature], named: csr_array, is_a: Mapping[str, str]) -> Hierarchy:
    """`named` marks the features that each review mentions."""
    keys = [_key(feature.name) for feature in features]
    places, parents = {key: place for place, key in enumerate(keys)}, [-1] * len(keys)
    for place, key in enumerate(keys):
        parent = places.get(_key(is_a[key]), -1) if key in is_a else -1
        if place not in _upward(parent, parents):
            parents[place] = parent
    credit = np.zeros((len(keys), len(keys)), np.float32)
    for place in range(len(keys)):
        line = list(_upward(place, parents))
        credit[place, line] = 0.5 ** np.arange(len(line))
    _gather(parents, named, [[places.get(stem(w), -1) for w in key.split()] for key in keys])
    lines = [list(_upward(place, parents))[::-1] for place in range(len(keys))]
    order = np.array(sorted(range(len(keys)), key=lines.__getitem__))
    sizes, heights = np.zeros((2, len(keys)), np.intp)
    for line in lines:
        sizes[line] += 1
        heights[line] = np.maximum(heights[line], np.arange(len(line))[::-1])
    tree = Tree(
        [features[place].name for place in order],
        (np.arange(len(keys)) + sizes[order]).tolist(),
        {spelled: node for node, at in enumerate(order) for spelled in features[at].spellings},
    )
    return Hierarchy(tree, order, np.minimum(heights[order], VIEWS - 1), credit[order][:, order])


def _gather(parents: list[int], named: csr_array, words: list[list[int]]) -> None:
    """Puts each feature that no fact placed under one of its own words, or else under the most
    alike of the commoner ones. Features are alike if they are mentioned beside the same others."""
    together = (named.T @ named).toarray().astype(np.float32)
    counts = together.diagonal().copy()
    np.fill_diagonal(together, 0)
    totals = together.sum(axis=0) + 1
    lifts = np.log((together + 1) / (np.outer(totals, totals) / totals.sum() + 1))
    np.fill_diagonal(lifts, lifts.max(axis=1))
    vectors = unit(lifts - lifts.mean(axis=0))
    alike = vectors @ vectors.T
    loose = np.array([parent < 0 and place not in parents for place, parent in enumerate(parents)])
    has_room = loose.copy()
    for place in np.argsort(-counts, kind="stable").tolist():
        if not loose[place]:
            continue
        fit = np.where(has_room & (counts >= _COMMONER * max(counts[place], 1)), alike[place], 0)
        own = [word for word in words[place] if word >= 0 and place not in _upward(word, parents)]
        if own and len(words[place]) > 1:
            parents[place] = own[-1]
        elif fit.max() >= _LEAST_ALIKE and place not in _upward(int(fit.argmax()), parents):
            parents[place] = int(fit.argmax())
        has_room[place] = len(list(_upward(place, parents))) < VIEWS


def _key(name: str) -> str:
    return stem(" ".join(words_of(name)))


def _lineage(name: str, is_a: Mapping[str, str]) -> list[str]:
    line = [name]
    while len(line) <= _MOST_ANCESTORS and (parent := is_a.get(_key(line[-1]))):
        line.append(parent)
    return line


def _upward(place: int, parents: list[int]) -> Iterator[int]:
    while place >= 0:
        yield place
        place = parents[place]
