"""Finds features in a review's words, alike in training and in service."""

from collections.abc import Mapping

from msgspec import Struct

STOP = "."  # stands for any mark that ends a clause
_ENDS, _SPACES = b",;:!?()[]\n", b'-/"*_<>&#+=~'
_MARKS = bytes.maketrans(_ENDS + _SPACES, b"." * len(_ENDS) + b" " * len(_SPACES))


class Tree(Struct):
    """Features in preorder, so that a node's descendants come straight after it."""

    names: list[str]
    ends: list[int]  # for each node, the first that is not under it
    spellings: dict[str, int]  # one or two words in lower case, and their node


def words_of(text: str) -> list[str]:
    marked = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").encode().translate(_MARKS)
    return marked.replace(b".", b" . ").decode().split()


class Finder:
    def __init__(self, spellings: Mapping[str, int]) -> None:
        self._spellings = spellings
        self._openers = {spelling.partition(" ")[0] for spelling in spellings}

    def find(self, words: list[str]) -> list[tuple[int, int, int]]:
        """Each mention's node, start and end. Two words go before either alone."""
        found, end, openers, node_of = [], 0, self._openers, self._spellings.get
        for start in [place for place, word in enumerate(words) if word in openers]:
            if start < end:
                continue
            if (node := node_of(" ".join(pair := words[start : start + 2]))) is not None:
                found.append((node, start, end := start + len(pair)))
            elif (node := node_of(words[start])) is not None:
                found.append((node, start, start + 1))
        return found
