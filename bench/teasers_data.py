"""The Upworthy archive's clean tests, in three parts that share no story."""

import csv
import gzip
import html
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from palate.records import Item
from palate.training.teasers.reward import Arm, Comparison

_SHARES = (0.45, 0.35, 0.2)
_LEAST_WORDS = 12  # of a lede that has something to write from


class Part(NamedTuple):
    stories: list[list[Item]]  # an item for each headline, with its lede as the text
    comparisons: list[Comparison]  # each within one test and one image


def read_parts(path: Path) -> list[Part]:
    """For the writer, for the judge and for testing."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["randomisation_suspect"] == "False"]
    for row in rows:
        row["lede"] = " ".join(html.unescape(re.sub(r"</?(p|br)>", " ", row["lede"])).split())
        row["lede"] = re.sub(r"<[^>]*>", "", row["lede"])
        row["headline"] = " ".join(html.unescape(row["headline"]).split())
    stories = _stories(rows)
    order = np.random.default_rng(0).permutation(len(stories))
    ends = (np.cumsum(_SHARES)[:-1] * len(stories)).astype(int)
    return [_part([stories[place] for place in places]) for places in np.split(order, ends)]


def _stories(rows: list[dict[str, str]]) -> list[list[dict[str, str]]]:
    """A story was often tested again, so tests that share a headline or a lede go together."""
    firsts: dict[str, int] = {}
    links = [
        (place, firsts.setdefault(row[column].lower(), place))
        for place, row in enumerate(rows)
        for column in ("clickability_test_id", "headline", "lede")
        if row[column]
    ]
    graph = coo_matrix((np.ones(len(links)), tuple(np.array(links).T)), (len(rows),) * 2)
    stories = defaultdict(list)
    for row, story in zip(rows, connected_components(graph, directed=False)[1], strict=True):
        stories[story].append(row)
    return list(stories.values())


def _part(stories: list[list[dict[str, str]]]) -> Part:
    groups: dict[tuple[str, str], dict[str, Arm]] = defaultdict(dict)
    for row in (row for story in stories for row in story):
        arms, text = groups[row["clickability_test_id"], row["eyecatcher_id"]], row["headline"]
        _, shown, clicks = arms.get(text, Arm(text, 0, 0))
        arms[text] = Arm(text, shown + int(row["impressions"]), clicks + int(row["clicks"]))
    ledes = [
        {row["headline"]: row["lede"] for row in story if len(row["lede"].split()) >= _LEAST_WORDS}
        for story in stories
    ]
    return Part(
        [[Item(title, title, text) for title, text in each.items()] for each in ledes if each],
        [list(arms.values()) for arms in groups.values() if len(arms) > 1],
    )
