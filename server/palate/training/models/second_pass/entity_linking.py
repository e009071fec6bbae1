"""Finds the graph's entities in titles, by their names."""

import re
from collections.abc import Sequence

_WORD = re.compile(r"[^\W_]+")
_LONGEST_NAME = 6  # words
_SHORTEST_NAME = 3  # letters


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


class Linker:
    """The longest name wins."""

    def __init__(self, names: Sequence[str], first: int) -> None:
        """Entities before `first` are items, and a title that names itself tells nothing."""
        self._entities: dict[tuple[str, ...], int] = {}
        for entity, name in enumerate(names[first:], first):
            words = words_of(name)
            if sum(map(len, words)) >= _SHORTEST_NAME:
                self._entities.setdefault(words, entity)

    def link(self, words: tuple[str, ...]) -> list[int]:
        """The entity at each word, or -1."""
        linked: list[int] = []
        while (start := len(linked)) < len(words):
            ends = range(min(start + _LONGEST_NAME, len(words)), start, -1)
            name = next(
                (words[start:end] for end in ends if words[start:end] in self._entities), ()
            )
            linked += [self._entities[name]] * len(name) if name else [-1]
        return linked
