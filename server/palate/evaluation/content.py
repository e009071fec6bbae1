"""Measures the content vectors of a training run, beside the raw embeddings behind them."""

from typing import NamedTuple

import numpy as np

from palate.bundle.projection import Part, unit
from palate.config import nearest
from palate.errors import InputError
from palate.ingest.columns import plain
from palate.ingest.rules import quoted
from palate.ingest.spellings import is_absent
from palate.records import Item
from palate.training.neighbour_precision import mean_average_precision
from palate.training.run import Training
from palate.training.unseen import Unseen, rank_unseen

FUSED = "item2vec"
_MOST_ITEMS = 50_000
_LEAST_UNSEEN = 2


class Levels(NamedTuple):
    """The attributes that label items. By default, an item's first two categories do."""

    category: str = ""
    subcategory: str = ""


class Precision(NamedTuple):
    """MAP@K, or NaN where no two items share a label."""

    items: int
    category: float
    subcategory: float


class ContentReport(NamedTuple):
    neighbours: dict[str, Precision]
    unseen: dict[str, Unseen]


def labels_of(items: list[Item], levels: Levels) -> list[tuple[str, str]]:
    """A sub-category counts within its category."""
    names = {plain(name): name for name in {name for item in items for name in item.attributes}}
    for wanted in levels:
        if wanted and plain(wanted) not in names:
            hint = f"; did you mean {quoted(nearest(wanted, names.values()))}?" if names else ""
            raise InputError(f"no item has the attribute {quoted(wanted)}{hint}")
    upper, lower = (
        names.get(plain(name)) for name in (levels.category, levels.subcategory or "subcategory")
    )
    labels = []
    for item in items:
        first, second, *_ = (*item.categories, "", "")
        first = item.attributes.get(upper, "") if upper else first
        second = item.attributes.get(lower, "") if lower else "" if upper else second
        first, second = ("" if is_absent(label) else label for label in (first, second))
        labels.append((first, second and f"{first}\0{second}"))
    return labels


def content_report(training: Training, labels: list[tuple[str, str]], k: int) -> ContentReport:
    content, fusion, random = training.content, training.content.fusion, np.random.default_rng(0)
    report = ContentReport({}, {})
    if not fusion.projection:
        return report
    raw = {name: _centred(part) for name, part in content.parts.items()}
    if np.count_nonzero(unseen := content.unseen()) >= _LEAST_UNSEEN:
        likes = content.by_place(training.corpus.likes)
        for name, part in {**raw, FUSED: Part.whole(fusion.vectors)}.items():
            if (found := rank_unseen(part, content.keys, unseen, likes)).ranks:
                report.unseen[name] = found
    if content.parts and any(map(any, labels)):
        if fusion.projection.layout.vocabulary:
            fusion = content.fuse(training.corpus.likes, random, labels=False)
        for name, part in {**raw, FUSED: Part.whole(fusion.vectors)}.items():
            places = random.permutation(np.flatnonzero(part.places >= 0))[:_MOST_ITEMS]
            vectors, scores = part.vectors[part.places[places]], []
            for level in (0, 1):
                own = np.array([labels[place][level] for place in places], object)
                scores.append(mean_average_precision(vectors[own != ""], own[own != ""], k))
            report.neighbours[name] = Precision(len(places), *scores)
    return report


def _centred(part: Part) -> Part:
    """As item2vec's input is, which alone can double a score."""
    vectors = part.vectors.astype(np.float32)
    vectors -= vectors.sum(axis=0) / (len(vectors) + 1)
    return part._replace(vectors=unit(vectors).astype(np.float16))
