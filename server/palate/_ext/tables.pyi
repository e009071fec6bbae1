from typing import Any

import numpy as np
from numpy.typing import NDArray

ITEM: np.dtype[np.void]
TOTALS: np.dtype[np.void]
SLOT: np.dtype[np.void]
LINK: np.dtype[np.void]
DECK: np.dtype[np.void]
STANDING: np.dtype[np.void]
SEARCH: np.dtype[np.void]
FACT: np.dtype[np.void]
POST: np.dtype[np.void]
TASTES: np.dtype[np.void]
LEARNED: np.dtype[np.void]
VECTOR: np.dtype[np.void]
DIMENSIONS: int
TAGS: int
NUMBERS: int
NEIGHBOURS: int
TRAITS: int
FOLLOWS: int
FRIENDS: int
BLOCKS: int
MUTES: int
BLOCKED_BY: int
ARMS: int
DISCOVERY_DECK: int
DIFFERENT_DECK: int
TRENDING_DECK: int
NEWCOMERS_DECK: int
SEARCHED: int
THUMB_UP: int
THUMB_DOWN: int
STRENGTHS: NDArray[np.float32]

class Tables:
    def __init__(
        self,
        columns: Any,
        link_starts: NDArray[np.int64] | None = None,
        links: NDArray[np.void] | None = None,
        cues: NDArray[np.void] | None = None,
        cue_links: NDArray[np.void] | None = None,
    ) -> None: ...
    @property
    def capacity(self) -> int: ...
    def find(self, keys: NDArray[np.int64]) -> NDArray[np.int32]: ...
    def enter(self, first: int, end: int) -> None: ...
    def labels(self, rows: NDArray[np.int32], titles: bool = False) -> list[str]: ...

def cue_table(
    keys: NDArray[np.int64], starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> NDArray[np.void]: ...
def quantised(vectors: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]: ...
