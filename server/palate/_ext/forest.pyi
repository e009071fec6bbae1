from pathlib import Path
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

DEPTH_LIMIT: int
THRESHOLD_LIMIT: int
USED_FEATURE_LIMIT: int

def supported_forms() -> list[str]: ...
def default_form() -> str: ...

@final
class BinnedForest:
    def __new__(
        cls,
        feature_count: int,
        base_score: float,
        features: NDArray[np.int32],
        thresholds: NDArray[np.float32],
        missing_right: NDArray[np.bool_],
        leaves: NDArray[np.float32],
        form: str | None = None,
    ) -> Self: ...
    @property
    def feature_count(self) -> int: ...
    @property
    def form(self) -> str: ...
    def score(
        self, features: NDArray[np.float32], count: int, out: NDArray[np.float32]
    ) -> None: ...

@final
class LibraryForest:
    def __new__(cls, path: Path) -> Self: ...
    @property
    def feature_count(self) -> int: ...
    def score(
        self, features: NDArray[np.float32], count: int, out: NDArray[np.float32]
    ) -> None: ...
