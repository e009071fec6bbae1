"""Short paths between items in the knowledge graph, through entities that viewers may be told."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

# For each item: (entity, relation) pairs, the rarest entity first; then -1.
EDGES_FILE = "edges.npy"
NAMES_FILE = "names.npy"  # of the entities, and then of the relations, which edges number so


class Way(NamedTuple):
    start: int  # a row
    steps: list[str]  # a relation; or a relation, an entity and a relation

    @property
    def link(self) -> str:
        return self.steps[len(self.steps) // 2]


class Paths:
    def __init__(self, folder: Path) -> None:
        self._edges = np.asarray(np.load(folder / EDGES_FILE, "r"))
        self._names = np.asarray(np.load(folder / NAMES_FILE, "r"))

    def between(self, liked: list[int], rows: list[int]) -> list[Way | None]:
        """For each row, the most telling way to it from a liked one. The first like wins a tie."""
        items, reached = len(self._edges), dict[int, tuple[int, int]]()
        liked = [row for row in reversed(liked) if row < items]
        for start, edges in zip(liked, self._edges[liked].tolist(), strict=True):
            # Another item is never a stop on the way: it may be one that must not be shown.
            reached |= {entity: (start, relation) for entity, relation in edges if entity >= items}
        reached |= {start: (start, -1) for start in liked}
        return [self._way(reached, row) if row < items else None for row in rows]

    def _way(self, reached: dict[int, tuple[int, int]], row: int) -> Way | None:
        for entity, relation in self._edges[row].tolist():
            start, first = reached.get(entity, (row, -1))
            if start != row:
                steps = [first, entity, relation] if first >= 0 else [relation]
                return Way(start, [name.decode() for name in self._names[steps]])
        return None
