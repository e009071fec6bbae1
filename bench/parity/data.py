"""The splits that both sides of `bench.parity` get. It imports neither side."""

import csv
import gzip
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

Table = NDArray[np.int32]
Scores = NDArray[np.float32]


class Split(NamedTuple):
    """Each row is a label and then its fields, of which the first two may be a user and an item."""

    train: Table  # in each user's order
    valid: Table
    test: Table
    titles: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()  # the items come first
    triples: Table = np.zeros((0, 3), np.int32)

    @property
    def likes(self) -> Table:
        return self.train[self.train[:, 0] == 1]


def auc(pairs: Table, scores: Scores) -> float:
    return float(roc_auc_score(pairs[:, 0], scores))


def read_split(folder: Path, shuffled: bool) -> Split:
    if (folder / "raw_train.txt").exists():
        return _news(folder)
    if (folder / "train_examples.txt.gz").exists():
        return _criteo(folder / "train_examples.txt.gz")
    return _movielens(folder, shuffled)


def _movielens(folder: Path, shuffled: bool) -> Split:
    """8:1:1 of each user's ratings, and beside each a film that they never rated."""
    random = np.random.default_rng(0)
    items, users, events, graph = (
        list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines()))
        for name in ("items", "users", "events", "graph")
    )
    entities = {item["item_id"]: row for row, item in enumerate(items)}
    rated: dict[str, list[int]] = {user["user_id"]: [] for user in users}
    for event in sorted(events, key=lambda event: int(event["timestamp"])):
        rated[event["user_id"]].append(entities[event["item_id"]])
    parts: list[list[tuple[int, int, int]]] = [[], [], []]
    for user, rows in enumerate(rated.values()):
        unrated, tenth = np.setdiff1d(np.arange(len(items)), rows), len(rows) // 10
        ordered = random.permutation(rows) if shuffled else np.array(rows)
        for part, own in zip(parts, np.split(ordered, [-2 * tenth, -tenth]), strict=True):
            part += [(1, user, row) for row in own]
            part += [(0, user, row) for row in random.choice(unrated, len(own))]
    of_users = _coded([[user["age"], user["gender"]] for user in users])
    of_items = _coded([[item["year"], item["categories"]] for item in items])
    train, valid, test = (
        np.hstack([pairs, of_users[pairs[:, 1]], of_items[pairs[:, 2]]])
        for pairs in (np.array(part, np.int32) for part in parts)
    )
    relations = _coded([[edge["relation"]] for edge in graph])
    ends = [
        [entities.setdefault(edge[end], len(entities)) for end in ("head", "tail")]
        for edge in graph
    ]
    triples = np.insert(np.array(ends, np.int32), [1], relations, axis=1)
    titles = tuple(item["title"] for item in items)
    return Split(train, valid, test, titles, tuple(entities), np.unique(triples, axis=0))


def _criteo(path: Path) -> Split:
    """A random 8:1:1. Numbers go in bins of log², and values seen under ten times are one."""
    rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    for row in rows:
        row[1:14] = [f"{np.log(int(n)) ** 2:.0f}+" if n and int(n) > 2 else n for n in row[1:14]]
    counts = Counter(pair for row in rows for pair in enumerate(row))
    common = [[pair[1] if counts[pair] >= 10 else "?" for pair in enumerate(row)] for row in rows]
    table = np.random.default_rng(0).permutation(_coded(common))
    train, valid, test = np.split(table, [len(table) * 8 // 10, len(table) * 9 // 10])
    return Split(train, valid, test)


def _news(folder: Path) -> Split:
    """The sample's own test file, and a random tenth of the rest to validate on.

    It came without its graph, so the only triples say which entities a title mentions.
    """
    files = [
        [line.split("\t") for line in (folder / name).read_text().splitlines()]
        for name in ("raw_train.txt", "raw_test.txt")
    ]
    mentions = {title: named for lines in files for _, title, _, named in lines}
    rows, names = {title: row for row, title in enumerate(mentions)}, dict[str, int]()
    triples = [
        (rows[title], 0, names.setdefault(entity.partition(":")[2], len(rows) + len(names)))
        for title, named in mentions.items()
        for entity in named.split(";")
    ]
    train, test = (
        np.array(
            [(int(label), int(user), rows[title]) for user, title, label, _ in lines], np.int32
        )
        for lines in files
    )
    held = np.random.default_rng(0).random(len(train)) < 0.1
    graph = np.unique(np.array(triples, np.int32), axis=0)
    return Split(train[~held], train[held], test, tuple(rows), (*rows, *names), graph)


def _coded(rows: list[list[str]]) -> Table:
    columns = [np.unique(column, return_inverse=True)[1] for column in zip(*rows, strict=True)]
    return np.stack(columns, 1).astype(np.int32)


def histories(split: Split, pairs: Table, length: int) -> Table:
    """Each pair's user's latest training likes, latest first, less its own item, then padding."""
    liked: dict[int, list[int]] = {}
    for user, row in split.likes[::-1, 1:3].tolist():
        liked.setdefault(user, []).append(row)
    found = np.full((len(pairs), length), len(split.titles), np.int32)
    for place, (user, row) in enumerate(pairs[:, 1:3].tolist()):
        others = [other for other in liked.get(user, [])[: length + 1] if other != row][:length]
        found[place, : len(others)] = others
    return found
