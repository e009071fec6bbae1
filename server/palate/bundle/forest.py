"""Loads the ranker's trees, as `training.forest_compiler` wrote them."""

import hashlib
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from palate._ext.forest import BinnedForest, LibraryForest
from palate.errors import PalateError

BINS_FILE = "forest.npz"
LIBRARY_FILES = "forest-*.so"
TREELITE_FILE = "forest.treelite"


class Scorer(Protocol):
    """Threads can share one: scoring releases the GIL."""

    @property
    def feature_count(self) -> int: ...

    def score(self, features: NDArray[np.float32], count: int, out: NDArray[np.float32]) -> None:
        """Writes raw margins, base score included, to `out[:count]`.

        `features` is C-contiguous, of shape (feature_count, stride), with NaN for a missing value.
        The stride is a multiple of 64, at least `count` and at most `len(out)`. Columns past
        `count` may hold anything.
        """


def library_name(library: Path) -> str:
    """Named by content: the dynamic loader would answer a path that it knows with the old code."""
    return LIBRARY_FILES.replace("*", hashlib.sha256(library.read_bytes()).hexdigest()[:16])


def load_forest(folder: Path, form: str | None = None) -> Scorer:
    """`form` is one of the kernel's `supported_forms()`. A TL2cgen library ignores it."""
    try:
        if library := next(folder.glob(LIBRARY_FILES), None):
            if library.name != library_name(library):
                raise ValueError(f"{library.name} does not match its checksum")
            return LibraryForest(library)
        with (folder / BINS_FILE).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return BinnedForest(
                arrays["feature_count"].item(),
                arrays["base_score"].item(),
                arrays["features"],
                arrays["thresholds"],
                arrays["missing_right"],
                arrays["leaves"],
                form,
            )
    except PalateError:
        raise
    except Exception as error:  # zipfile and NumPy report damage with many unrelated types
        raise PalateError(
            f"Cannot load the ranker in {folder}: {error}. Run `palate train` to make a new one."
        ) from error
